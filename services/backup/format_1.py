"""What a backup of format 1 does not say of itself. Release 0.1.0 wrote it, so this never changes.

Its own `history_version` numbers the layout of its files, and not the history's migrations.
"""

_LINK_COLUMNS = {
    "install": "id revision edited next_number code_key secret untrusted_proxy_at",
    "links": """
        id revision domain code other_codes custom long_url title tags external_id starts_at
        expiration_date max_clicks clicks_spent fallback_url reveal_when_expired forward_query
        redirect_status cache_seconds rules password_hash created_at created_by imported_clicks
        blocked deleted_at erased_at purged reuse_key search
    """,
    "routes": "domain code link_id route edited",
    "link_tags": "tag link_id",
    "receipts": "token fingerprint link_id created_at",
    "domains": "name root_url not_found_url",
    "keys": "name digest role create_rate created_at revoked_at",
    "salts": "day salt destroy_at",
    "abuse_reports": "id link_id reason details created_at status",
}
_HISTORY_COLUMNS = {
    "incoming_hits": """
        link_id time segment position visitor agent bot_name bot_kind browser os device country
        region city referrer channel language utm_source utm_medium utm_campaign utm_term
        utm_content qr variant version
    """,
    "erasures": "link_id through",
}

MANIFEST_FIELDS = {
    "history_version": 2,
    "link_columns": {table: names.split() for table, names in _LINK_COLUMNS.items()},
    "history_columns": {table: names.split() for table, names in _HISTORY_COLUMNS.items()},
}
