"""All that the API and the dashboard may use."""

from dataclasses import dataclass

from accounts.keys import Keys
from database.tables import saved_queries, utm_presets
from links.screening.screen import Screen
from resilience.limiter import Limiter
from schemas.saved import Preset, SavedQuery
from schemas.single_sign_on import SingleSignOn
from services.abuse import AbuseService
from services.account import AccountService
from services.audit import AuditService
from services.authenticator import Authenticator
from services.backup.service import BackupService
from services.batches import BatchService
from services.conversions import ConversionService
from services.domains import DomainService
from services.erasing import ErasureService
from services.handovers import HandoverService
from services.health import Health, StatusService
from services.images import ImageService
from services.keys import KeyService
from services.links import LinkService
from services.origin import OriginService
from services.qr import QrService
from services.reports.clicks import ClickService
from services.reports.numbered import NumberedService
from services.reports.service import ReportService
from services.saved import Shelf
from services.shares import ShareService
from services.sign_in import SignIn
from services.stores import Stores
from services.team import TeamService
from services.transfer.service import TransferService
from services.webhooks.dispatcher import Dispatcher
from services.webhooks.events import Events
from services.webhooks.service import WebhookService
from visitors.addresses import Proxies


@dataclass(frozen=True)
class Options:
    """The settings that services need."""

    proxies: Proxies
    create_rate: str
    first_key: str | None
    sso: SingleSignOn | None


@dataclass(frozen=True)
class Services:
    """The first two find out who is calling. Each of the others takes that caller."""

    authenticator: Authenticator
    sign_in: SignIn
    account: AccountService
    team: TeamService
    audit: AuditService
    links: LinkService
    handovers: HandoverService
    domains: DomainService
    keys: KeyService
    abuse: AbuseService
    reports: ReportService
    queries: Shelf[SavedQuery]
    presets: Shelf[Preset]
    batches: BatchService
    images: ImageService
    qr: QrService
    shares: ShareService
    conversions: ConversionService
    webhooks: WebhookService
    clicks: ClickService
    numbered: NumberedService
    erasures: ErasureService
    transfer: TransferService
    backups: BackupService
    status: StatusService
    origin: OriginService


def create_services(
    stores: Stores, health: Health, screen: Screen, limiter: Limiter, options: Options
) -> tuple[Services, Dispatcher]:
    """Also returns what sends the webhooks, for the caller to run."""
    keys = Keys(stores.database, options.first_key)
    authenticator = Authenticator(stores, keys, limiter, options.proxies)
    sign_in = SignIn(stores, authenticator, limiter, options.sso)
    links = LinkService(stores, screen, limiter, options.create_rate)
    reports = ReportService(stores, health)
    handovers, images = HandoverService(stores, links, keys, authenticator), ImageService(stores)
    events = Events(stores, links)
    dispatcher = Dispatcher(stores, events)
    services = Services(
        authenticator=authenticator,
        sign_in=sign_in,
        account=AccountService(stores, sign_in),
        team=TeamService(stores),
        audit=AuditService(stores),
        links=links,
        handovers=handovers,
        domains=DomainService(stores, screen),
        keys=KeyService(keys),
        abuse=AbuseService(stores, links),
        reports=reports,
        queries=Shelf(stores.database, saved_queries, SavedQuery),
        presets=Shelf(stores.database, utm_presets, Preset),
        batches=BatchService(stores, links, handovers),
        images=images,
        qr=QrService(links, images),
        shares=ShareService(stores, links),
        conversions=ConversionService(stores),
        webhooks=WebhookService(stores, links, events, dispatcher),
        clicks=ClickService(stores, links, reports),
        numbered=NumberedService(stores, links),
        erasures=ErasureService(stores),
        transfer=TransferService(stores, links),
        backups=BackupService(stores),
        status=StatusService(health, lambda: dispatcher.paused),
        origin=OriginService(stores),
    )
    return services, dispatcher
