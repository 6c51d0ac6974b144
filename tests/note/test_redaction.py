import pytest

from mem_universe.note.redaction import redact, split_private
from mem_universe.note.secrets import Scanner

RANDOM = "q7Lm2Xv9Tb4Rk8Zc1Hn6Wd3Jp5Fs0Gy7Ae2Ui9Oo"
KEY_BODY = f"{RANDOM}{RANDOM[:24]}\n" * 30 + "Zm9vYg=="


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {} twice: {}", f"ghp_{RANDOM}"),
        ("my own is {}, yes {}", "any-form-of-token"),
        ("postgres://app:{}@db.internal/x", "tr0ub4dor"),
        ("key:\n{}\nThat is all.", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_BODY}\n-----END RSA PRIVATE KEY-----"),
        ("cut off:\n{}", f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_BODY}"),
        ("export DB_PASSWORD={}", "swordfish"),
        ("STRIPE_WEBHOOK_SECRET={}\nnext line", f"whsec_{RANDOM}"),
        ('{{"api_key": "{}", "port": 1}}', RANDOM[:16]),
        ("password: '{}'", "correct horse battery"),
        ("The password for the staging db is {}.", "hunter2"),
        ("**Password:** `{}`", "S3cret!pw"),
        ("数据库密码是{}，别告诉别人", "Abc12345"),
        ("curl -H 'Authorization: Bearer {}' x", RANDOM),
        ("curl -s -u admin:{} https://x.test", "letmein"),
        ("mysql -u root -p{} shop", "letmein"),
        ("https://x.test/cb?access_token={}&page=2", RANDOM),
        ("got {} back", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ],
)
def test_a_credential_is_replaced_and_the_words_around_it_stay(text, secret):
    scanner = Scanner(lambda: ["any-form-of-token"], enabled=False)

    assert redact(text.format(secret, secret), scanner) == text.format("[redacted]", "[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "the token is expired, and the password is wrong",
        "def login(password: str, token: Optional[str] = None)",
        "password = os.environ['DB_PASSWORD']",
        "token = settings.auth_token",
        "API_KEY=$OPENAI_KEY and PASSWORD=<your password> and max_token: 4096",
        "secret: /run/secrets/db1",
        "密码是错的，密码长度至少8位",
        "commit 3f2a9c1e4b5d6f708192a3b4c5d6e7f8091a2b3c changed the password form",
    ],
)
def test_talk_of_credentials_stays(text):
    assert redact(text, Scanner()) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b</private> c <PRIVATE>d\ne</Private> f", "a  c  f"),
        ("a <private>b <private>c</private> d</private> e", "a  e"),
        ("a <private>never closed", "a "),
        ("a </private>b", "a b"),
    ],
)
def test_private_passages_may_nest_or_stay_open(text, kept):
    assert split_private(text)[0] == kept
