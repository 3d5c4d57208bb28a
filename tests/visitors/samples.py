"""The common parts of User-Agent headers."""

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
CHROME = "Chrome/141.0.0.0"
WINDOWS = f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} {CHROME} Safari/537.36"
LINUX = f"Mozilla/5.0 (X11; Linux x86_64) {WEBKIT} {CHROME} Safari/537.36"
APPLE = "AppleWebKit/605.1.15 (KHTML, like Gecko)"
IPHONE = f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) {APPLE}"
MAC = f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {APPLE}"
IOS_APP = f"{IPHONE} Mobile/22B83"
FIRE_TV = (
    f"Mozilla/5.0 (Linux; Andr0id 11; AFTQX55) {WEBKIT} Chrome/120.0.6099.90 Safari/537.36 "
    "OPR/46.0.2207.0 OMI/4.25.0.9 HbbTV/1.6.1 (+DRM;Amazon;AFTQX55;0031;unknown;com.amazon.m9000;) "
    "smarttv_AFTQX55"
)


def android(model):
    return f"Mozilla/5.0 (Linux; Android 14; {model}) {WEBKIT} {CHROME} Mobile Safari/537.36"


def android_app(model="Pixel 8"):
    return android(f"{model} Build/AP2A.240805.005; wv").replace(CHROME, f"Version/4.0 {CHROME}")
