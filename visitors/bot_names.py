"""A bot's name and kind. The name comes from its own string, so a new bot needs no entry."""

import re
from functools import lru_cache

from msgspec import Struct

from visitors.bot_words import BROWSER_WORDS, names_service, states_purpose, words

MAX_LENGTH = 40


class Bot(Struct, frozen=True, gc=False):
    name: str
    kind: str  # preview, search, ai, monitor, script or other.


# Those whose string would give a misleading name, by a phrase that only they send.
_BY_PHRASE = {
    "facebot twitterbot": Bot("iMessage", "preview"),
    "googleimageproxy": Bot("Gmail image proxy", "preview"),
    "skypeuripreview": Bot("Skype or Teams", "preview"),
    "google.com/+/web/snippet": Bot("Google snippet", "preview"),
    "snap url preview": Bot("Snapchat", "preview"),
    "(mastodon/": Bot("Mastodon", "preview"),
    "yahoo! slurp": Bot("Yahoo! Slurp", "search"),
    "headlesschrome": Bot("HeadlessChrome", "script"),
}

# A name takes the longest entry that its words start with, and that entry's spelling.
_KNOWN = {
    "preview": """
        facebookexternalhit facebookcatalog Facebot Twitterbot LinkedInBot Slackbot Slack-ImgProxy
        Discordbot TelegramBot WhatsApp Viber Pinterest Pinterestbot redditbot Snapchat
        Mastodon Pleroma Akkoma Misskey Friendica Lemmy GoToSocial Bluesky Cardyb Synapse Tumblr
        Iframely Embedly vkShare kakaotalk-scrap line-poker Mattermost Mattermost-Bot Zoombot
        Rocket.Chat Discourse GoogleMessages Google-PageRenderer GoogleDocs MicrosoftPreview
        YahooMailProxy github-camo Notion NotionEmbedder bitlybot XING-contenttabreceiver
        NetworkingExtension
    """,
    "search": """
        Googlebot Googlebot-Image Googlebot-News Googlebot-Video GoogleOther Storebot-Google
        Google-InspectionTool bingbot BingPreview msnbot DuckDuckBot Baiduspider YandexBot
        YandexImages YandexMobileBot Applebot Sogou Exabot SeznamBot Yeti Daum Daumoa
        PetalBot Qwantbot Qwantify MojeekBot coccoc coccocbot 360Spider YisouSpider Bravebot
        Kagibot yacybot Mail.RU_Bot Gigabot
    """,
    "ai": """
        GPTBot ChatGPT-User ChatGPT OAI-SearchBot OpenAI ClaudeBot Claude-User Claude-SearchBot
        Claude-Web anthropic-ai PerplexityBot Perplexity-User Google-Extended Google-Agent
        Google-CloudVertexBot Google-NotebookLM GoogleAgent-Mariner Gemini-Deep-Research CCBot
        Bytespider TikTokSpider Amazonbot Amazon-Bedrock Applebot-Extended meta-externalagent
        meta-externalfetcher meta-webindexer FacebookBot cohere-ai cohere-training-data-crawler
        MistralAI-User DuckAssistBot YouBot Diffbot AI2Bot Timpibot omgili omgilibot PanguBot
        ImagesiftBot DeepSeekBot GrokBot PhindBot FirecrawlAgent Crawl4AI Manus-User Devin NovaAct
        Amzn-User AmazonBuyForMe ChatGLM-Spider Google-Gemini-CLI Cloudflare-AutoRAG LinerBot
    """,
    "monitor": """
        Pingdom Datadog Site24x7 Zabbix Nagios check_http Prometheus Blackbox-Exporter kube-probe
        GoogleHC Catchpoint GTmetrix PTST Chrome-Lighthouse NodePing updown.io Checkly Gatus
        HetrixTools ThousandEyes GomezAgent jetmon collectd Monit Uptrends
    """,
    "script": """
        curl Wget HTTPie PycURL libcurl python-requests python-httpx Python-urllib Python aiohttp
        Go-http-client Java Java-http-client Apache-HttpClient okhttp axios node-fetch node undici
        got Deno Bun Ruby Faraday rest-client PHP GuzzleHttp libwww-perl PostmanRuntime insomnia
        Dart reqwest RestSharp WindowsPowerShell PowerShell Scrapy colly ApacheBench wrk hey k6
        PhantomJS Selenium Puppeteer Playwright Cypress jsdom HtmlUnit aria2 WinHTTP
    """,
    "other": "AhrefsBot SemrushBot MJ12bot DotBot",
}

# For the rest, the first kind whose signs are in the string. Each sign begins with a letter,
# and looks behind only after it, which lets the search skip to where one can start.
_KIND_SIGNS = {
    "preview": re.compile(r"preview|unfurl|embed|expand|opengraph|onebox|im(?:g|age)-?proxy"),
    "ai": re.compile(r"ai(?<![.a-z]ai)\b|gpt|llm|claude|openai"),
    "monitor": re.compile(r"monitor|uptime|synthetic|health|status|ping(?<!\wping)|speed|observ"),
    "search": re.compile(r"search(?<!research)(?<!/search)|yandex|baidu"),
    "script": re.compile(r"python|headless|perl(?<!\wperl)|java(?<!\wjava)\b|php/(?<!\wphp/)"),
}
_HTTP_CLIENT = re.compile(r"(?!mozilla)[^ ]*http(?!s?:)")

_PART = re.compile(r"[a-z0-9]+")
_HOST = re.compile(r"(?://|@|www\.)(?:www\.)?((?:[a-z][a-z-]{0,30}\.){1,3}[a-z]{2,12})(?![\w.-])")
_ADDRESS = re.compile(r"https?:/|www\.|@|:.{0,4}:", re.IGNORECASE)
# Versions, ids and IP addresses, however they are punctuated.
_NUMBER = re.compile(
    r"(?=[/v\da-f])"  # Spares most positions the trial of each form.
    r"(?:/[^\s;(),]*|\bv?\d+\b|\d+(?:[._-]\d+)+|(?=[a-f]{0,7}\d)[0-9a-f]{8,}|\d{4,})",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"[A-Za-z0-9][\w.!-]*(?: [A-Za-z][\w.!-]*){0,3}", re.ASCII)
_CHUNK = re.compile(r"[^\s;(),]+")


def _key(name: str) -> tuple[str, ...]:
    return tuple(_PART.findall(name.lower()))


_BY_KEY = {_key(each): Bot(each, kind) for kind, names in _KNOWN.items() for each in names.split()}


def name(agent: str) -> Bot:
    """Name a header that has been judged a bot's."""
    text = agent.lower()
    if not text.strip(" \t-"):  # Access logs write a missing header as "-".
        return Bot("No agent", "script")
    for phrase, bot in _BY_PHRASE.items():
        if phrase in text:
            return bot
    phrases = _own_phrases(agent)
    # Behind a browser's string, the first odd phrase may be only a phone's model.
    bot_like = filter(_sounds_like_bot, phrases)
    title = next(bot_like, "") if "mozilla" in text or "compatible" in text else ""
    if not title and (host := _HOST.search(text)) and (not phrases or "android" in text):
        title = host[1]
    title = title or next(iter(phrases), "Unnamed")
    return _known(title) or Bot(title[:MAX_LENGTH].rstrip(" ._-"), _kind(text))


def _kind(text: str) -> str:
    for kind, signs in _KIND_SIGNS.items():
        if signs.search(text):
            return kind
    return "script" if _HTTP_CLIENT.match(text) else "other"


def _own_phrases(agent: str) -> list[str]:
    """Runs of words, less addresses, numbers and what any browser says."""
    plain = _CHUNK.sub(lambda chunk: ";" if _ADDRESS.search(chunk[0]) else chunk[0], agent)
    return list(filter(None, map(_own_part, _PHRASE.findall(_NUMBER.sub(";", plain)))))


@lru_cache(maxsize=1024)  # Most are those of a browser.
def _own_part(phrase: str) -> str:
    parts = phrase.split()
    while parts and words(parts[0].lower()) <= BROWSER_WORDS and not _known(parts[0]):
        del parts[0]
    while len(parts) > 1 and parts[-1] in ("Mozilla", "Version", "Chrome", "Safari"):
        del parts[-1]
    return " ".join(parts)


@lru_cache(maxsize=1024)
def _sounds_like_bot(phrase: str) -> bool:
    return _known(phrase) is not None or any(
        names_service(word) or states_purpose(word) or "spider" in word or "crawl" in word
        for word in words(phrase.lower())
    )


def _known(phrase: str) -> Bot | None:
    key = _key(phrase)
    for length in range(min(len(key), 4), 0, -1):
        if bot := _BY_KEY.get(key[:length]):
            return bot
    return None
