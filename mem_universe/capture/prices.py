"""What a turn's tokens cost, by the prices that genai-prices ships. Nothing is fetched."""

from datetime import UTC, datetime

from mem_universe.note.journal import Usage


def priced(usage: Usage, time: float) -> Usage:
    """The usage with its cost at that time, if it has none yet and the model's price is known.

    Some models charge more for a very long request. So price each request alone where they are known, and add them up.
    """
    if usage.cost is not None:
        return usage
    import genai_prices  # Late: its table is large, and most hooks report no usage.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        price = genai_prices.calc_price(tokens, usage.model, genai_request_timestamp=datetime.fromtimestamp(time, UTC))
    except (LookupError, ValueError):  # An unknown model, or counts that contradict each other.
        return usage
    return usage._replace(cost=round(float(price.total_price), 6))
