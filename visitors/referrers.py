"""Where a visit came from: the referring site or app, and the channel that it belongs to."""

import re
from functools import lru_cache

_LONGEST_ORIGIN = 400
_HOST = re.compile(
    r"\s*(?:(?:[a-z][a-z0-9+.-]{0,31}:)?//(?:[^/\\?#@]*@)?|(?=[\w-]+\.))"
    r"(\[[0-9a-f:.]{2,45}\]|[\w.-]{1,253})(?::\d*)?(?:[/\\?#]|\s*$)",
    re.IGNORECASE,
)

# A host stands for its subdomains too, and the longest match wins. `name.*` is that name under
# any country's ending. A leading `=` leaves out subdomains, where a portal keeps other products.
_SITES = {
    "search": """
        =google.* =bing.com cn.bing.com www2.bing.com www4.bing.com =yahoo.* search.yahoo.*
        duckduckgo.com =yandex.* =ya.ru =baidu.com search.naver.com =naver.com search.daum.net
        ecosia.org search.brave.com startpage.com qwant.com kagi.com mojeek.com sogou.com so.com
        sm.cn search.seznam.cz =seznam.cz ask.com search.aol.* go.mail.ru coccoc.com
        petalsearch.com presearch.com swisscows.com metager.org metager.de dogpile.com
        images.google.* lens.google.com scholar.google.* encrypted.google.com cse.google.com
        com.google.android.googlequicksearchbox com.microsoft.bing com.duckduckgo.mobile.android
    """,
    "social": """
        facebook.com fb.com fb.me messenger.com instagram.com threads.net threads.com t.co
        twitter.com x.com linkedin.com lnkd.in reddit.com redd.it pinterest.* pin.it tiktok.com
        youtube.com youtu.be snapchat.com tumblr.com bsky.app mastodon.social mastodon.online
        mstdn.social fosstodon.org hachyderm.io infosec.exchange lemmy.world news.ycombinator.com
        lobste.rs quora.com vk.com vk.ru ok.ru weibo.com weibo.cn t.cn zhihu.com douyin.com
        xiaohongshu.com bilibili.com weixin.qq.com line.me kakao.com t.me telegram.org telegram.me
        whatsapp.com wa.me discord.com discordapp.com slack.com teams.microsoft.com
        teams.live.com teams.cdn.office.net twitch.tv xing.com nextdoor.com plus.google.com
        com.facebook.katana com.facebook.lite com.facebook.orca com.instagram.android
        com.instagram.barcelona com.twitter.android com.linkedin.android com.reddit.frontpage
        com.pinterest com.zhiliaoapp.musically com.ss.android.ugc.trill com.snapchat.android
        com.google.android.youtube com.tumblr xyz.blueskyweb.app org.joinmastodon.android
        org.telegram.messenger org.telegram.messenger.web com.whatsapp com.discord com.slack
        com.microsoft.teams com.tencent.mm jp.naver.line.android com.vkontakte.android
    """,
    "mail": """
        gmail.com inbox.google.com outlook.com outlook.live.com outlook.office.com
        outlook.office365.com outlook.cloud.microsoft hotmail.com mail.live.com mail.yahoo.*
        e.mail.ru touch.mail.ru fastmail.com app.hey.com app.tuta.com protonmail.com
        navigator.gmx.net deref-gmx.* deref-web.de deref-mail.com navigator.web.de exmail.qq.com
        mail.qq.com mail.163.com mail.126.com mailchi.mp campaign-archive.com list-manage.com
        com.google.android.gm com.google.android.gm.lite com.microsoft.office.outlook
        com.yahoo.mobile.client.android.mail com.samsung.android.email.provider
        ch.protonmail.android com.fsck.k9 net.thunderbird.android ru.mail.mailapp
    """,
    "ai": """
        chatgpt.com chat.openai.com claude.ai perplexity.ai gemini.google.com bard.google.com
        notebooklm.google.com aistudio.google.com copilot.microsoft.com copilot.cloud.microsoft
        copilot.com chat.deepseek.com grok.com meta.ai chat.mistral.ai poe.com you.com phind.com
        duck.ai chat.qwen.ai kimi.com kimi.moonshot.cn doubao.com pi.ai character.ai
        com.openai.chatgpt com.anthropic.claude ai.perplexity.app.android
        com.google.android.apps.bard com.microsoft.copilot com.deepseek.chat ai.x.grok
    """,
}
# Words that people put in utm_source in place of a host.
_SOURCE_WORDS = {
    "search": "google bing yahoo duckduckgo yandex baidu naver ecosia",
    "paid_search": "adwords googleads bingads microsoftads",
    "social": """
        facebook fb instagram ig threads twitter x linkedin reddit pinterest tiktok youtube yt
        snapchat tumblr bluesky bsky mastodon hackernews vk weibo wechat line telegram whatsapp
        discord slack twitch messenger
    """,
    "mail": "email mail newsletter gmail outlook mailchimp klaviyo sendgrid brevo hsemail",
    "ai": "chatgpt openai claude perplexity gemini copilot deepseek grok",
    "sms": "sms",
    "push": "push firebase onesignal",
    "display": "gdn dv360 criteo adroll",
    "affiliate": "affiliate affiliates awin shareasale",
    "print": "print flyer leaflet brochure poster postcard",
    "qr": "qr qrcode",
}
_MEDIUM_WORDS = {
    "search": "organic search seo organicsearch",
    "paid_search": "sem sea paidsearch searchpaid searchad searchads",
    "social": "social socialmedia socialnetwork sm paidsocial socialpaid organicsocial",
    "mail": "email mail newsletter edm emailmarketing",
    "sms": "sms mms rcs textmessage",
    "push": "push webpush apppush mobilepush notification pushnotification pushnotifications",
    "ai": "ai llm aiassistant",
    "display": "display banner banners interstitial expandable programmatic displayads paiddisplay",
    "affiliate": "affiliate affiliates affiliation affiliatemarketing",
    "print": """
        print printad flyer leaflet brochure poster postcard directmail magazine newspaper
        billboard packaging businesscard
    """,
    "qr": "qr qrcode",
}
# These say how an advertisement is paid for, and leave it to the source to say where it ran.
_PAID_MEDIUM = re.compile(r"cp[acmv]|ppc|paid.*|ads?|re(?:targe|marke)ting")


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: name for name, words in table.items() for word in words.split()}


_BY_SITE = _by_word(_SITES)
_BY_SOURCE_WORD = _by_word(_SOURCE_WORDS)
_BY_MEDIUM = _by_word(_MEDIUM_WORDS)
_COUNTRY_ENDING = re.compile(r"\.(?:com|(?:com?\.)?[a-z]{2})$")
_MAIL_LABELS = frozenset({"mail", "webmail", "email", "owa", "roundcube"})


def source(referrer: str) -> str:
    """The lower-case host without `www.`, or the id of an app."""
    # Without its path, which would make each page a new entry in the cache.
    end = referrer.find("/", referrer.find("//") + 2, _LONGEST_ORIGIN) + 1
    return _source(referrer[: end or _LONGEST_ORIGIN])


@lru_cache(maxsize=8192)
def _source(referrer: str) -> str:
    match = _HOST.match(referrer)
    return match[1].lower().strip(".").removeprefix("www.") if match else ""


@lru_cache(maxsize=8192)
def channel(source: str, utm_medium: str, utm_source: str, scan: bool = False) -> str:
    """One of `dimensions.CHANNELS`. `scan` says that the visit came through the link's QR code.

    What the sender declared comes first: mail apps and many others send no referrer.
    """
    medium = _as_word(utm_medium)
    if by_medium := _BY_MEDIUM.get(medium):
        return by_medium
    by_source = (
        _BY_SOURCE_WORD.get(_as_word(utm_source))
        or _site_channel(utm_source.strip().lower().removeprefix("www."))
        or _site_channel(source)
    )
    # Search engines sell clicks. What they or unknown sites sell by the thousand views is banners.
    if medium == "cpm" and by_source in ("", "search", "paid_search"):
        return "display"
    if by_source == "search" and _PAID_MEDIUM.fullmatch(medium):
        return "paid_search"
    if by_source:
        return by_source
    if scan:
        return "qr"
    return "other" if source or utm_medium or utm_source else "direct"


def _as_word(value: str) -> str:
    return re.sub(r"[\s_-]", "", value.lower())


def _site_channel(host: str) -> str:
    host = host[-253:]
    spellings = (host, _COUNTRY_ENDING.sub(".*", host))
    for spelling in spellings:
        if found := _BY_SITE.get("=" + spelling.removeprefix("m.")):
            return found
    for start in range(host.count(".")):
        for spelling in spellings:
            if found := _BY_SITE.get(spelling.split(".", start)[-1]):
                return found
    # Any organisation's own webmail.
    return "mail" if "." in host and host.partition(".")[0] in _MAIL_LABELS else ""
