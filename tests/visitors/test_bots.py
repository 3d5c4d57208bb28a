import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.visitors.samples import (
    FIRE_TV,
    IOS_APP,
    IPHONE,
    LINUX,
    MAC,
    WINDOWS,
    android,
    android_app,
)
from visitors.bots import Bot, identify


@pytest.mark.parametrize(
    "agent",
    [
        WINDOWS,
        f"{WINDOWS} NewBrowser/1.0",
        f"{WINDOWS} Avast/141.0.0.0",
        f"{LINUX} Vivaldi/7.1",
        f"{MAC} Version/18.1 Safari/605.1.15 Ddg/18.1",
        android("CUBOT X30"),
        android("Cubot_KingKong Build/S1RSS32.38"),
        android("Nimbot Scanner 2"),
        f"{android_app('CUBOT X30')} Instagram 350.0 Android (34/14; CUBOT; CUBOT X30; de_DE)",
        f"{android_app()} [FB_IAB/FB4A;FBAV/480.0.0.1;]",
        f"{android_app()} musical_ly_2023 BytedanceWebview/d8a21c6",
        f"{android_app()} XWEB/1260 MicroMessenger/8.0.50 WeChat/arm64 NetType/WIFI",
        f"{android_app()} Check24/5.1",
        f"{android('K')} Telegram-Android/11.2.0 (Cubot P80; Android 13; SDK 33; AVERAGE)",
        f"{IOS_APP} [FBAN/FBIOS;FBAV/480.0;FBCR/mobile.de;FBLC/de_DE]",
        f"{IOS_APP} [LinkedInApp]/9.30.1",
        f"{IOS_APP} [Pinterest/iOS]",
        f"{IOS_APP} Safari Line/14.1.0",
        f"{IOS_APP} Snapchat/13.1 (like Safari/8619.1, panda)",
        f"{IPHONE} GSA/340.0.1 Mobile/15E148 Safari/604.1",
        "Mozilla/5.0 (Windows NT 10.0; Trident/7.0; .NET4.0C; rv:11.0) like Gecko",
        "Mozilla/5.0 (Mobile; Nokia_8110_4G; rv:48.0) Gecko/48.0 Firefox/48.0 KAIOS/2.5",
        "Opera/9.80 (Android; Opera Mini/80.0/191.3; U; en) Presto/2.12.423 Version/12.16",
        f"{android_app('FOSSiBOT F102')} Kwai/1.0 (FOSSiBOT; F102)",
        f"{android('K')}; KAKAOTALK 2410",
        "Mozilla/4.79 [en] (X11; U; Linux 2.4.18 i686)",
        "Mozilla/5.0 (X11; Linux) NetSurf/3.10",
        FIRE_TV,
        f"{LINUX} LG Browser/8.00.00(+mouse+SCREEN+TUNER; LGE); NetCast.TV-2013 Compatible (LGE)",
        "ZORBO (MRE/3.1;MAUI/Z1;LCD/240320;WAP Browser/MAUI;INDEX/004)",
        android_app().replace("(", "").replace(")", ""),
        f"{WINDOWS} NetType/WIFI MicroMessenger/7.0.20.1781(0x6700143B) WindowsWechat(0x63090a13)",
        WINDOWS.replace("Win64", "Win64; caf\udce9"),
        f"{WINDOWS} Zorbo/141.0.7390.54",
        WINDOWS.replace("Chrome", "Zorbo/1.2.0 Chrome").replace("Safari", "Electron/38.0 Safari"),
        LINUX.replace("x86_64", "x86_64; Quest 3").replace("Safari", "VR Safari"),
        "Mozilla/5.0 (X11; Fedora; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
        "Lynx/2.9.2 libwww-FM/2.14",
        "Mozilla/4.0 (compatible; ms-office; MSOffice 16)",
    ],
)
def test_person(agent):
    assert identify(agent) is None


@pytest.mark.parametrize(
    ("agent", "name", "kind"),
    [
        ("", "No agent", "script"),
        ("-", "No agent", "script"),
        ("curl/8.10.1", "curl", "script"),
        ("curl/8.4.0 (Windows)", "curl", "script"),
        ("python-requests/2.32.3", "python-requests", "script"),
        ("Go-http-client/2.0", "Go-http-client", "script"),
        ("k6/0.54.0 (https://k6.io/)", "k6", "script"),
        ("Mozilla/5.0 (Windows NT 10.0) WindowsPowerShell/5.1", "WindowsPowerShell", "script"),
        (LINUX.replace("Chrome", "HeadlessChrome"), "HeadlessChrome", "script"),
        ("WhatsApp/2.24.20.89 A", "WhatsApp", "preview"),
        ("TelegramBot (like TwitterBot)", "TelegramBot", "preview"),
        ("Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", "Slackbot", "preview"),
        ("facebookexternalhit/1.1", "facebookexternalhit", "preview"),
        ("http.rb/5.2.0 (Mastodon/4.3.0; +https://social.example/)", "Mastodon", "preview"),
        (f"{MAC} facebookexternalhit/1.1 Facebot Twitterbot/1.0", "iMessage", "preview"),
        (f"{WINDOWS} (via ggpht.com GoogleImageProxy)", "Gmail image proxy", "preview"),
        (f"{android('Nexus 5X')} (compatible; Googlebot/2.1)", "Googlebot", "search"),
        ("Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)", "GPTBot", "ai"),
        ("Mozilla/5.0 (compatible; Claude-User/1.0)", "Claude-User", "ai"),
        ("Mozilla/5.0+(compatible; UptimeRobot/2.0)", "UptimeRobot", "monitor"),
        (f"{WINDOWS} Barracuda Sentinel", "Barracuda Sentinel", "other"),
        (
            "NetworkingExtension/8621.3.11.10.3 Network/4277.140.33 iOS/18.6",
            "NetworkingExtension",
            "preview",
        ),
        ("NetworkingExtension/1 CFNetwork/1496 Darwin/23.5.0", "NetworkingExtension", "preview"),
        ("Microsoft Office Word 2014 (16.0) Windows NT 10.0", "Microsoft Office Word", "other"),
        ("Heroku/1.0", "Heroku", "other"),
        # Invented names, so only the form can tell.
        ("Zorbo/3.1", "Zorbo", "other"),
        ("Mozilla/5.0", "Unnamed", "other"),
        ("Mozilla/5.0 (compatible; Zorbo/3.1)", "Zorbo", "other"),
        (f"{WINDOWS} Zorbo", "Zorbo", "other"),
        (f"{LINUX} Zorbo/3.1", "Zorbo", "other"),
        (f"{WINDOWS} Zorbo/1.0", "Zorbo", "other"),
        (WINDOWS.replace("Chrome", "Zorbo/0.3 Chrome"), "Zorbo", "other"),
        (WINDOWS.replace("x64", "x64; Zorbo"), "Zorbo", "other"),
        ("Mozilla/5.0 (X11; Linux; rv:9.0) Gecko/20100101 Firefox/9.0 Zorbo", "Zorbo", "other"),
        (f"{android('K')} Google-Zorbo", "Google-Zorbo", "other"),
        ("HbbTV/1.5.1 ZorboMonitor/2", "ZorboMonitor", "monitor"),
        (f"Zorbo/3.1 {WINDOWS}", "Zorbo", "other"),
        (WINDOWS.replace("like Gecko", "like Gecko; Zorbo"), "Zorbo", "other"),
        (f"{WINDOWS} (ann@zorbo.example)", "zorbo.example", "other"),
        (f"{android('Nexus 5X')} (+https://zorbo.example/about)", "zorbo.example", "other"),
        (f"{WINDOWS} ZorboLinkPreview/2", "ZorboLinkPreview", "preview"),
        ("Z" * 9000, "Z" * 40, "other"),
    ],
    ids=lambda value: value[-40:],
)
def test_bot(agent, name, kind):
    assert identify(agent) == Bot(name, kind)


@settings(derandomize=True, deadline=None)
@given(
    st.ip_addresses(),
    st.sampled_from(["{}", "bot{}", "bot-{}", "bot_{}x", "[ip:{}]", "http://{}/", "a@{}", "x {}"]),
)
def test_a_name_holds_no_address(address, form):
    names = {identify(form.format(text)).name for text in (address, address.exploded)}
    assert names <= {"Unnamed", "bot", "x", "ip"}


def test_import_is_light():
    code = "import sys, visitors.bots, visitors.languages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ua_parser", "user_agents", "maxminddb_rust", "iptocc"} & set(loaded)
