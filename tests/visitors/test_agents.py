import pytest

from tests.visitors.samples import (
    FIRE_TV,
    IOS_APP,
    IPHONE,
    LINUX,
    MAC,
    WEBKIT,
    WINDOWS,
    android,
    android_app,
)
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


def facebook(app, model):
    return f"[FBAN/{app};FBAV/560.0.0.41.70;FBLC/en_GB;FBMF/Google;FBDV/{model};FBSV/15;]"


@pytest.mark.parametrize(
    ("agent", "system", "device"),
    [
        (FIRE_TV, "Android", "tv"),
        (
            f"Mozilla/5.0 (Linux; Android 11; AFT4B2C9) {WEBKIT} Silk/131.2.1 "
            "like Chrome/131.0.6778.99 Safari/537.36",
            "Android",
            "tv",
        ),
        (facebook("FB4A", "Pixel 8"), "Android", "mobile"),
        (facebook("Orca-Android", "Pixel 8"), "Android", "mobile"),
        (facebook("FB4A", "SM-X710"), "Android", "tablet"),
        (facebook("FBIOS", "iPhone15,2"), "iOS", "mobile"),
        (facebook("FBIOS", "iPad13,1"), "iOS", "tablet"),
        (f"{IOS_APP} Roku/11.2", "iOS", "mobile"),
        (f"{android_app()} Zorbo TV/2 (Zorbo Wireless)", "Android", "mobile"),
        (f"{LINUX} Zorbo/1.0 (Zorbo, Z100, wired)", "Linux", "tv"),
        (WINDOWS.replace("x64", "x64; XBOX_ONE_ED") + " Edge/14.1", "Windows", "console"),
        ("ZORBO-Z1/1.0 UP.Browser/6.2 (GUI) MMP/2.0", "", "mobile"),
    ],
    ids=lambda value: value[-40:],
)
def test_system_and_device(agent, system, device):
    parsed = describe(agent)
    assert (parsed.os, parsed.device, parsed.bot_kind) == (system, device, "")


MODELS = {
    "tv": ["AFTZZ9", "Zorbo 4K TV", "Zorbo Box 2", "55ZB9100", "ZB-LED43Q", "X96Q", "Chromecast"],
    "tablet": ["SM-X999", "Zorbo Tab 11", "ZorboPad", "Lenovo TB-X999F", "KFZZWI"],
    "console": ["Retroid Pocket 9", "RG999V"],
    "desktop": ["Zorbo Chromebook 14"],
}


@pytest.mark.parametrize(
    ("model", "device"), [(model, device) for device in MODELS for model in MODELS[device]]
)
def test_a_model_decides_whether_or_not_the_browser_says_mobile(model, device):
    assert describe(android(model)).device == device
    assert describe(android(model).replace("Mobile ", "")).device == device


@pytest.mark.parametrize(
    "model", ["Letv X999", "Coolpad 9", "LG-H969", "2409ZZN2CA", "TECNO KM9", "Moto G DTV", "RG999"]
)
def test_a_phone_with_a_misleading_model(model):
    assert describe(android(model)).device == "mobile"


def test_a_bot_has_no_device():
    assert describe(android("K") + " Googlebot/2.1") == ParsedAgent(
        "", "", "", "Googlebot", "search"
    )
