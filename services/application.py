"""All that the API and the dashboard may use."""

from dataclasses import dataclass

from accounts.keys import Keys
from links.screening.screen import Screen
from resilience.limiter import Limiter
from services.abuse import AbuseService
from services.authenticator import Authenticator
from services.backup.service import BackupService
from services.domains import DomainService
from services.erasing import ErasureService
from services.health import Health, StatusService
from services.keys import KeyService
from services.links import LinkService
from services.origin import OriginService
from services.reports.clicks import ClickService
from services.reports.service import ReportService
from services.stores import Stores
from services.transfer.service import TransferService
from visitors.addresses import Proxies


@dataclass(frozen=True)
class Services:
    """The authenticator finds out who is calling. Each of the others takes that caller."""

    authenticator: Authenticator
    links: LinkService
    domains: DomainService
    keys: KeyService
    abuse: AbuseService
    reports: ReportService
    clicks: ClickService
    erasures: ErasureService
    transfer: TransferService
    backups: BackupService
    status: StatusService
    origin: OriginService


def create_services(
    stores: Stores,
    health: Health,
    screen: Screen,
    limiter: Limiter,
    proxies: Proxies,
    create_rate: str,
) -> Services:
    keys, links = Keys(stores.database), LinkService(stores, screen, limiter, create_rate)
    reports = ReportService(stores, health)
    return Services(
        authenticator=Authenticator(stores, keys, limiter, proxies),
        links=links,
        domains=DomainService(stores, screen),
        keys=KeyService(keys),
        abuse=AbuseService(stores, links),
        reports=reports,
        clicks=ClickService(stores, links, reports),
        erasures=ErasureService(stores),
        transfer=TransferService(stores, links),
        backups=BackupService(stores),
        status=StatusService(health),
        origin=OriginService(stores),
    )
