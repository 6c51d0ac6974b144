import pytest

from mem_universe.note.redaction import split_private, split_secrets
from mem_universe.note.secrets import Scanner

RANDOM = "q7Lm2Xv9Tb4Rk8Zc1Hn6Wd3Jp5Fs0Gy7Ae2Ui9Oo"
KEY_BODY = f"{RANDOM}{RANDOM[:24]}\n" * 30 + "Zm9vYg=="


def redact(text, scanner):
    return split_secrets(text, scanner)[0]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {} twice: {}", f"ghp_{RANDOM}"),
        ("my own is {}, yes {}", "any-form-of-token"),
        ("postgres://app:{}@db.internal/x", "tr0ub4dor"),
        ("key:\n{}\nThat is all.", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_BODY}\n-----END RSA PRIVATE KEY-----"),
        ("cut off:\n{}", f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_BODY}"),
        ("export DB_PASSWORD={}", "swordfish"),
        ("connect with user=bo password={} please", "swordfish"),
        ("密码是{}，记得改", "woaini"),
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
        ("DB_PASSWORD={}", "Sw0rd&fish;9,x"),
        ("Server=db;Password={};User Id=sa", "Hunter2x"),
        ("POSTGRES_PASSWORD: {}", "sword-Fish"),
        ("user admin, password {}", "Hunter2x"),
        ("pw:\n{}", "Hunter2x"),
        ("| password | {} |", "Hunter2x"),
        ("<password>{}</password>", "Hunter2x"),
        ('\\"password\\": \\"{}\\"', "Hunter2x"),
        ("密码设置为“{}”", "woaini"),
        ("PASSWORD_PROD={}", "Hunter2x"),
        ("sshpass -p {} ssh pi", "letmein"),
        ("ALTER USER app WITH PASSWORD '{}'", "letmein"),
        ("deploy --token {} now", RANDOM[:10]),
        ("here's the key: {}", RANDOM),
        ("我的 API key 是 {}", RANDOM),
        ("Here is my token:\n```\n{}\n```", RANDOM),
        ('os.environ["SECRET_KEY_BASE"] = "{}"', RANDOM),
        ("Cookie: sessionid={}; theme=dark", RANDOM),
        pytest.param("token={} is long", RANDOM * 30, id="long"),
        ("The password is {}. Log in as root with {}.", "Hunter2x"),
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
        "login(password=given) or login(password=given, again=True)",
        "API_KEY=$OPENAI_KEY and PASSWORD=<your password> and max_token: 4096",
        "secret: /run/secrets/db1",
        "primary_key=order_id2, login(password=given), key: tests/note/test_2026_03_02.py",
        "set the password to sha256 hashing, and the token to base64url. PASSWORD_MIN_LENGTH=1024",
        "All tests pass: 142/142, with RELAY_PIN=GPIO17",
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
        ("`<private>` hides, and PKey<Private> is a type", "`<private>` hides, and PKey<Private> is a type"),
        ("a `<private>`b`</private>` c", "a `` c"),
    ],
)
def test_private_passages_may_nest_or_stay_open(text, kept):
    assert split_private(text)[0] == kept
