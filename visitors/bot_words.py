"""The vocabulary of User-Agent headers: what browsers say, and what only bots say."""

import re
from functools import lru_cache
from string import ascii_lowercase

_ONLY_LETTERS = bytes(code if chr(code) in ascii_lowercase else 32 for code in range(256))


def words(text: str) -> frozenset[str]:
    """The runs of letters in lower-case text."""
    return frozenset(text.encode("ascii", "replace").translate(_ONLY_LETTERS).decode().split())


# Personal devices, which servers are not.
DEVICES = words("""
    android dalvik iphone ipad ipod ios ipados cfnetwork harmonyos openharmony kaios phone
    blackberry midp symbian symbianos series nokia brew maemo meego bada tizen webos kindle
    playstation nintendo xbox smarttv hbbtv appletv tvos roku sonos crkey netcast bravia tesla
    amigaos amiga morphos haiku beos syllable risc stagefright exoplayerlib wap maui dtv
    tv vizio viera aquos chromecast fuchsia sailfish palmos palm blazer netfront obigo psp wii
    iemobile ucbrowser player galaxy vr
""")

# Browsers too rare, or too terse, to be known by their form.
SMALL_BROWSERS = words("""
    dillo netsurf ladybird konqueror omniweb icab camino seamonkey otter beaker blisk iridium
    ungoogled nyxt colibri uzbl luakit vimb qupzilla semc netpositive webpositive aweb
    charon mrchrome mosaic hotjava palmscape xiino classilla
""")

_COMMON = words("""
    mozilla compatible applewebkit webkit khtml like gecko trident presto goanna rv version mobile
    tablet touch build wv cpu os u x e a b c i k en us gb windows win wow nt macintosh intel ppc
    mac darwin linux gnu ubuntu debian fedora centos mint suse arch freebsd openbsd netbsd sunos
    cros arm armv aarch amd net clr slcc sv infopath media center pc profile configuration cldc
    chrome chromium crios safari firefox fxios msie edge edg edga edgios opera opr opt opx opios
    mms vivaldi brave whale yabrowser yowser yasearchbrowser samsungbrowser duckduckgo ddg ecosia
    puffin xiaomi epiphany falkon midori iron maxthon sleipnir comodo dragon avast avg
    ccleaner norton qihu se metasr core coc viber electron qtwebengine gsa micromessenger wechat
    oculusbrowser silk slimjet thorium catsxp helium comet dia arc sidekick wavebox
    steam valve teams obs unique agency config trailer gls herring openwave viewer atcontent
    wayland raspbian manjaro gentoo mageia slackware nixos opensuse red hat dragonfly sparc
    riscv loongarch gost edition
    waterfox librewolf floorp zen palemoon basilisk cyberfox iceweasel icecat mypal lightning
    spotify slack discord hola atlas
""")
BROWSER_WORDS = _COMMON | DEVICES | SMALL_BROWSERS

# Each of these is a pattern that is looked for within a word.
_PURPOSES = """
    scrap fetch(?<!mozacfetch) index archiv harvest extract collect grab sucker copier downloader
    pars(?:er|ing) analy[sz] classif semantic research survey discover insights scan probe audit
    inspect verif validat check ^test(?!flight) test(?:er|ing) monitor uptime observ health
    watch(?:er|dog|man) metrics measur performance speed(?:test|curve) optimi[sz]er preview unfurl
    thumbnail screenshot snapshot capture render favicon proxy automat agent$ robot ^seo(?!ul)
    seo$ sitemap backlink feed ^rss rss$ subscriber webhook httpclient httpurl securityhead
    vulnerab pentest exploit finder$ generator daemon ^cron(?!et) python powershell
    newsblur reeder readkit newsify netnewswire ^swcd$ grader examiner mapper tracker lookup
    resolver sniff prospect enrich aggregat converter importer ^pdf pdf$ thumb$ sizer$ benchmark
    simulator accessibility compliance warmer warmup preload pinger pubnub
    downloadmanager hubspot criteo outbrain taboola semrush ahrefs similarweb
"""
# Names that no app shares, of services that add little else to a browser's string.
_SERVICES = """
    (?<!cu)(?<!ab)(?<!tal)(?<!ro)bots?$ headless phantomjs webdriver synthetic lighthouse slurp
    selenium puppeteer playwright cypress jsdom htmlunit slimerjs casperjs wkhtmlto ^splash$
    ^ptst gtmetrix pingdom catchpoint gomez dynatrace ^ruxitsy datadog newrelic statuscake ^rigor$
    dejaclick thousandeyes alertsite ^ktxn dareboost debugbear checkly webpagetest appinsights
    yellowlab sitespeed pagespeed hotjar onetrust cookiehub cookieyes usercentrics silktide
    siteimprove hardenize datanyze collapsify marketgoo linktiger newsnow daumoa watchtowr
    nikto nessus openvas ^nmap masscan zgrab acunetix netsparker qualys sqlmap nuclei detectify
    sucuri censys burpcollab foregenix httrack googleother googleweblight googlemessages
    googledocs duplexweb mediapartners adwords qcloudcdn ggpht proofpoint mimecast barracuda
    safelinks forcepoint fireeye virustotal urlscan ^manus$ novaact ^devin$ vkshare iframely
    embedly networkingextension nutch heritrix neustar iplabel dmbrowser uptrends ^apica
    sitebulb sitelock wappalyzer builtwith netcraft browserless chromeless httpunit ^mabl$
    trustarc iubenda geoedge confiant adbeat doubleverify pixalate grapeshot proximic invicti
    arachni ^zaproxy leakix shodan bitsight turingos
"""
_PURPOSE = re.compile("|".join(_PURPOSES.split()))
_SERVICE = re.compile("|".join(_SERVICES.split()))


# New strings are mostly made of words that were seen before.
@lru_cache(maxsize=8192)
def states_purpose(word: str) -> bool:
    """Whether a lower-case word speaks of a job that browsers do not do."""
    return _PURPOSE.search(word) is not None


@lru_cache(maxsize=8192)
def names_service(word: str) -> bool:
    """Whether a lower-case word is a bot's name."""
    return _SERVICE.search(word) is not None
