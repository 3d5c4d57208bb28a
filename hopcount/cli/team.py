"""Commands for workspaces, people, shared reports and the audit log."""

from operator import itemgetter
from typing import Annotated, Literal
from urllib.parse import unquote

import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.keys import Expiry
from hopcount.cli.links import Domain, link_path
from hopcount.cli.terminal import AsJson, counted, print_json, print_table
from hopcount.client import Client, path_part
from schemas.caller import MemberRole

commands = typer.Typer()
workspaces = typer.Typer(help="Workspaces.", no_args_is_help=True)
members = typer.Typer(help="The people of a workspace.", no_args_is_help=True)
shares = typer.Typer(help="Reports that need no sign-in.", no_args_is_help=True)
for name, group in {"workspaces": workspaces, "members": members, "shares": shares}.items():
    commands.add_typer(group, name=name)

Code = Annotated[str | None, typer.Argument(help="A code or short URL.")]

_url = itemgetter("url")


def which_link(code: str | None, domain: str | None) -> dict[str, str | None]:
    if not code:
        return {"domain": domain}
    path, domain = link_path(code, domain)
    return {"code": unquote(path.removeprefix("/urls/")), "domain": domain}


@commands.command()
def sign_in(as_json: AsJson = False) -> None:
    """Print a link that signs this key in to the dashboard, once."""
    send("POST /sessions", None, as_json, _url)


@workspaces.command("list")
def list_workspaces(as_json: AsJson = False) -> None:
    """List the workspaces."""
    show_list("/workspaces", ("slug", "name", "created_at"), as_json)


@workspaces.command("create")
def create_workspace(slug: str, name: str | None = None, as_json: AsJson = False) -> None:
    """Make a workspace. Work in it with `hopcount --workspace SLUG`."""
    send("POST /workspaces", {"slug": slug, "name": name}, as_json, lambda w: f"Made {w['slug']}.")


@workspaces.command()
def rename(slug: str, name: str, as_json: AsJson = False) -> None:
    """Change a workspace's name."""
    send(f"PATCH /workspaces/{path_part(slug)}", {"name": name}, as_json, lambda _: "Renamed.")


@workspaces.command()
def check_destinations(slug: str, state: Literal["on", "off"], as_json: AsJson = False) -> None:
    """Have a workspace's destinations checked on a schedule, or no longer."""
    patch = {"check_destinations": state == "on"}
    send(f"PATCH /workspaces/{path_part(slug)}", patch, as_json, lambda _: f"Checks are {state}.")


@workspaces.command()
def delete(slug: str, as_json: AsJson = False) -> None:
    """Delete a workspace that has no links and no domains."""
    send(f"DELETE /workspaces/{path_part(slug)}", None, as_json, lambda _: f"Deleted {slug}.")


@members.command("list")
def list_members(as_json: AsJson = False) -> None:
    """List the members."""
    show_list("/members", ("email", "name", "role", "single_sign_on"), as_json)


@members.command()
def invite(email: str, role: MemberRole = "write", as_json: AsJson = False) -> None:
    """Print a link with which somebody joins, once."""
    send("POST /invitations", {"email": email, "role": role}, as_json, _url)


@members.command()
def invited(as_json: AsJson = False) -> None:
    """List the open invitations."""
    show_list("/invitations", ("email", "role", "created_by", "expires_at"), as_json)


@members.command()
def withdraw(email: str, as_json: AsJson = False) -> None:
    """Withdraw an invitation."""
    send(f"DELETE /invitations/{path_part(email)}", None, as_json, lambda _: "Withdrawn.")


@members.command()
def set_role(email: str, role: MemberRole, as_json: AsJson = False) -> None:
    """Change a member's role."""
    send(f"PATCH /members/{path_part(email)}", {"role": role}, as_json, lambda _: "Changed.")


@members.command()
def reset(email: str, as_json: AsJson = False) -> None:
    """Print a link with which a member chooses a new password, once."""
    send(f"POST /members/{path_part(email)}/reset", None, as_json, _url)


@members.command()
def remove(email: str, as_json: AsJson = False) -> None:
    """Remove a member, and end their sessions."""
    send(f"DELETE /members/{path_part(email)}", None, as_json, lambda _: f"Removed {email}.")


@shares.command("list")
def list_shares(as_json: AsJson = False) -> None:
    """List the shared reports."""
    show_list("/shares", ("id", "short_url", "tag", "expires_at", "url"), as_json)


@shares.command("create")
def create_share(
    code: Code = None,
    tag: str | None = None,
    expires: Expiry = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for one to set.")] = False,
    revenue: Annotated[bool, typer.Option("--revenue", help="Show conversions too.")] = False,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Share the report of a link or a tag, and print its address."""
    secret = typer.prompt("Password", hide_input=True, err=True) if password else None
    new = {**which_link(code, domain), "tag": tag, "expires_at": expires, "password": secret}
    send("POST /shares", {**new, "revenue": revenue}, as_json, _url)


@shares.command()
def revoke(share_id: int, as_json: AsJson = False) -> None:
    """Stop sharing a report."""
    send(f"DELETE /shares/{share_id}", None, as_json, lambda _: "Revoked.")


@commands.command()
def hand_over(
    code: Code = None,
    owner: Annotated[str | None, typer.Option(help="All links of this key or person.")] = None,
    tag: Annotated[str | None, typer.Option(help="All links with this tag.")] = None,
    to: Annotated[str | None, typer.Option(help="The new owner.")] = None,
    to_workspace: str | None = None,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Give links to another owner or workspace, with their clicks and history."""
    body = {**which_link(code, domain), "created_by": owner, "tag": tag}
    body |= {"to_owner": to, "to_workspace": to_workspace}
    send("POST /handovers", body, as_json, lambda a: f"Handed over {counted(a['links'], 'link')}.")


@commands.command()
def audit(
    code: Annotated[
        str | None, typer.Argument(help="A code or short URL; else everything.")
    ] = None,
    limit: int = 50,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first."""
    path, domain = link_path(code, domain) if code else (None, None)
    query = {"limit": limit, "domain": domain}
    page = Client.from_settings().call("GET", f"{path}/history" if path else "/audit", query)
    if as_json:
        print_json(page)
        return
    rows = []
    for entry in page["items"]:
        changes = (f"{name}: {c['from']} -> {c['to']}" for name, c in entry["changes"].items())
        who = entry["time"][:19] + "Z", entry["actor"] or "Hopcount"
        rows.append((*who, entry["action"], entry["subject"], "; ".join(changes)))
    print_table(("time", "actor", "action", "subject", "changes"), rows)
