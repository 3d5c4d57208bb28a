import pytest

from tests.visitors.samples import IOS_APP, IPHONE, LINUX, MAC, WINDOWS, android, android_app
from visitors.agents import ParsedAgent, describe

FIREFOX = "rv:140.0) Gecko/20100101 Firefox/140.0"
SAFARI = "Version/18.1 Mobile/15E148 Safari/604.1"


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (WINDOWS, "Chrome,Windows,desktop"),
        (WINDOWS + " \udce9", "Chrome,Windows,desktop"),
        (f"{WINDOWS} Edg/141.0.0.0", "Edge,Windows,desktop"),
        (f"{MAC} Version/18.1 Safari/605.1.15", "Safari,macOS,desktop"),
        (f"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; {FIREFOX}", "Firefox,Linux,desktop"),
        (LINUX.replace("Linux x86_64", "CrOS x86_64 14541.0.0"), "Chrome,ChromeOS,desktop"),
        (f"{IPHONE} {SAFARI}", "Safari,iOS,mobile"),
        (f"{IPHONE} {SAFARI}".replace("iPhone; CPU iPhone", "iPad; CPU"), "Safari,iOS,tablet"),
        (f"{MAC} CriOS/141 Version/11.1.1 Safari/605.1.15", "Chrome,iOS,tablet"),
        (android("CUBOT X30"), "Chrome,Android,mobile"),
        (android("SM-X710").replace("Mobile ", ""), "Chrome,Android,tablet"),
        (android("K").replace("Mobile", "Mobile DuckDuckGo/5"), "DuckDuckGo,Android,mobile"),
        (f"Mozilla/5.0 (Android 14; Mobile; {FIREFOX}", "Firefox,Android,mobile"),
        (f"Mozilla/5.0 (Android 14; Tablet; {FIREFOX}", "Firefox,Android,tablet"),
        (f"{IOS_APP} Instagram 350.0.0.1 (iPhone15,2; iOS 18_1)", "Instagram,iOS,mobile"),
        (f"{android_app()} MicroMessenger/8.0.50", "WeChat,Android,mobile"),
        (android_app(), "Android WebView,Android,mobile"),
        (android("BRAVIA 4K").replace("Mobile ", ""), "Chrome,Android,tv"),
        (WINDOWS.replace("x64", "x64; Xbox; Xbox One"), "Chrome,Windows,console"),
    ],
)
def test_person(agent, expected):
    assert describe(agent) == ParsedAgent(*expected.split(","))


def test_a_bot_has_no_device():
    assert describe(android("K") + " Googlebot/2.1") == ParsedAgent(
        "", "", "", "Googlebot", "search"
    )
