# Varnish before Hopcount's short-link port. Purges have a port of their own: keep it private.
#
#   varnishd -f varnish.vcl -a :80 -a purge=127.0.0.1:6091
#   HOPCOUNT_CDN_URLS=varnish+http://127.0.0.1:6091
vcl 4.1;

import std;

backend hopcount {
    .host = "127.0.0.1";
    .port = "8080";
}

sub vcl_recv {
    if (local.socket == "purge") {
        if (req.method != "BAN" || req.http.Surrogate-Key !~ "^[a-z0-9 -]+$") {
            return (synth(400));
        }
        if (std.ban("obj.http.Surrogate-Key ~ \b(" + regsuball(req.http.Surrogate-Key, " ", "|") + ")\b")) {
            return (synth(200));
        }
        return (synth(500));
    }
    # Varnish would fetch a HEAD as a GET, which counts as a visit and may spend a capped click.
    if (req.method == "HEAD") {
        return (pass);
    }
    # Short links use none, and Varnish caches nothing for a request that has one.
    unset req.http.Cookie;
}

sub vcl_backend_response {
    # Nothing is served past its time, which may be the link's expiry.
    set beresp.grace = 0s;
    if (beresp.status == 308 && beresp.http.Surrogate-Key) {
        set beresp.ttl = std.duration(regsub(beresp.http.Cache-Control, ".*max-age=", "") + "s", 0s);
    }
}

sub vcl_deliver {
    unset resp.http.Surrogate-Key;
    unset resp.http.Cache-Tag;
}
