SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE EXTENSION IF NOT EXISTS pg_trgm WITH SCHEMA public;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.abuse_reports (
    id bigint NOT NULL,
    reason text NOT NULL,
    details text NOT NULL,
    status text NOT NULL,
    link_id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.domains (
    name text NOT NULL,
    root_url text,
    not_found_url text
);
CREATE TABLE public.install (
    id bigint NOT NULL,
    revision bigint NOT NULL,
    edited bigint NOT NULL,
    next_number bigint NOT NULL,
    code_key bytea NOT NULL,
    secret bytea NOT NULL,
    untrusted_proxy_at timestamp with time zone
);
CREATE TABLE public.keys (
    name text NOT NULL,
    digest text NOT NULL,
    role text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    create_rate text,
    revoked_at timestamp with time zone
);
CREATE TABLE public.link_tags (
    tag text NOT NULL,
    link_id bigint NOT NULL
);
CREATE TABLE public.links (
    id bigint NOT NULL,
    revision bigint NOT NULL,
    clicks_spent bigint NOT NULL,
    imported_clicks bigint NOT NULL,
    domain text NOT NULL,
    code text NOT NULL,
    long_url text NOT NULL,
    created_by text NOT NULL,
    search text NOT NULL,
    other_codes json NOT NULL,
    tags json NOT NULL,
    rules json NOT NULL,
    custom boolean NOT NULL,
    reveal_when_expired boolean NOT NULL,
    forward_query boolean NOT NULL,
    purged boolean NOT NULL,
    redirect_status integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    title text,
    external_id text,
    fallback_url text,
    password_hash text,
    blocked text,
    starts_at timestamp with time zone,
    expiration_date timestamp with time zone,
    deleted_at timestamp with time zone,
    erased_at timestamp with time zone,
    max_clicks bigint,
    reuse_key bigint,
    cache_seconds integer
);
CREATE TABLE public.receipts (
    token text NOT NULL,
    fingerprint text NOT NULL,
    link_id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.routes (
    domain text NOT NULL,
    code text NOT NULL,
    link_id bigint,
    route bytea,
    edited bigint
);
CREATE TABLE public.salts (
    day integer NOT NULL,
    salt bytea NOT NULL,
    destroy_at timestamp with time zone NOT NULL
);
CREATE TABLE public.sessions (
    digest text NOT NULL,
    key_digest text NOT NULL,
    ends_at timestamp with time zone NOT NULL
);
INSERT INTO public.abuse_reports VALUES (1798793986289990, 'spam', 'a
b', 'open', 1798793979796137, '2027-01-01 08:59:46.306298+00');
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.domains VALUES ('second.example.net', 'https://example.org/home', NULL);
INSERT INTO public.install VALUES (1, 1798794009624430, 1798793986253707, 10000, '\xdb54888db55afed5b8b215b3add1c38aa239d20bc7144824c82052ce44bbf1a3', '\x1156ee442875dfedd1ecf99ef3d831724833f076a3ca65a5ab5b8f8e27b70678', NULL);
INSERT INTO public.keys VALUES ('admin', '835677a68c73336e14e6a97d58391d33e753488c74c77deb322503b57962f5b3', 'admin', '2027-01-01 08:59:27.131235+00', NULL, NULL);
INSERT INTO public.keys VALUES ('reader', 'eccb31b2e7ad0bbbf7246348e2721077be575d3690993982c4f4601495f96656', 'read', '2027-01-01 08:59:46.321985+00', '9/hour', NULL);
INSERT INTO public.keys VALUES ('writer', '79eebb0e453daba80706c7ace7f3c092e3aed91ed1001c5f5bcc3f79aa62e2bb', 'write', '2027-01-01 08:59:46.347296+00', '9/hour', NULL);
INSERT INTO public.keys VALUES ('revoked', 'a82b32ad373697153af82ec2735189a47c9b860173a7533d246d277a5ef571bf', 'admin', '2027-01-01 08:59:46.376031+00', '9/hour', '2027-01-01 08:59:46.426621+00');
INSERT INTO public.link_tags VALUES ('settled', 1798793979796137);
INSERT INTO public.link_tags VALUES ('settled', 1798793979835552);
INSERT INTO public.link_tags VALUES ('settled', 1798793979865870);
INSERT INTO public.link_tags VALUES ('settled', 1798793979876577);
INSERT INTO public.link_tags VALUES ('settled', 1798793979993263);
INSERT INTO public.link_tags VALUES ('settled', 1798793980048780);
INSERT INTO public.link_tags VALUES ('settled', 1798793980071411);
INSERT INTO public.link_tags VALUES ('settled', 1798793980093223);
INSERT INTO public.link_tags VALUES ('settled', 1798793980120346);
INSERT INTO public.link_tags VALUES ('settled', 1798793980141101);
INSERT INTO public.link_tags VALUES ('settled', 1798793980240046);
INSERT INTO public.link_tags VALUES ('settled', 1798793980259234);
INSERT INTO public.link_tags VALUES ('settled', 1798793980299459);
INSERT INTO public.link_tags VALUES ('settled', 1798793980327363);
INSERT INTO public.link_tags VALUES ('settled', 1798793980486217);
INSERT INTO public.link_tags VALUES ('settled', 1798793980486218);
INSERT INTO public.link_tags VALUES ('settled', 1798793980486219);
INSERT INTO public.link_tags VALUES ('settled', 1798793981616197);
INSERT INTO public.links VALUES (1798793979796137, 1798793979796137, 0, 0, '', 'plain', 'https://example.com/plain', 'admin', 'plain ünï "=1+1"\ crm-7 settled https://example.com/plain ü  ï ', '[]', '["settled"]', '[]', true, false, true, false, 302, '2027-01-01 08:59:39.79154+00', 'Ünï "=1+1"\', 'crm-7', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793979835552, 1798793979835552, 0, 0, '', 'Sale-2026', 'https://example.com/Sale-2026', 'admin', 'sale-2026 settled https://example.com/sale-2026', '[]', '["settled"]', '[]', true, false, false, false, 301, '2027-01-01 08:59:39.834971+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 60);
INSERT INTO public.links VALUES (1798793979865870, 1798793979865870, 0, 0, '', 'Привет', 'https://example.com/%D0%9F%D1%80%D0%B8%D0%B2%D0%B5%D1%82', 'admin', 'привет settled https://example.com/%d0%9f%d1%80%d0%b8%d0%b2%d0%b5%d1%82 п  р  и  в  е  т ', '[]', '["settled"]', '[]', true, false, false, false, 308, '2027-01-01 08:59:39.865356+00', NULL, NULL, NULL, NULL, NULL, NULL, '2190-01-01 00:00:00.123456+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793979876577, 1798793979876577, 0, 0, '', '메뉴', 'https://example.com/%EB%A9%94%EB%89%B4', 'admin', '메뉴 settled https://example.com/%eb%a9%94%eb%89%b4 메  뉴 ', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:39.876104+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793979993263, 1798793979993263, 0, 0, '', 'locked', 'https://example.com/locked', 'admin', 'locked settled https://example.com/locked', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:39.889107+00', NULL, NULL, NULL, '$argon2id$v=19$m=19456,t=2,p=1$TPoEJ/I406d2ThddJUdySA$weZGwdz9PpRuU1gtQ2EwwUzqPfHGFnF2Te+NObkIEAQ', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980071411, 1798793980071411, 0, 0, '', 'scheduled', 'https://example.com/scheduled', 'admin', 'scheduled settled https://example.com/scheduled', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.070902+00', NULL, NULL, 'https://example.com/soon', NULL, NULL, '2190-01-01 00:00:00.123456+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980093223, 1798793980093223, 0, 0, '', 'expired', 'https://example.com/expired', 'admin', 'expired settled https://example.com/expired', '[]', '["settled"]', '[]', true, true, false, false, 302, '2027-01-01 08:59:40.092771+00', NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-01 08:59:41.092771+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980120346, 1798793980120346, 0, 0, '', 'ruled', 'https://example.com/ruled', 'admin', 'ruled settled https://example.com/ruled', '[]', '["settled"]', '[{"name":"iPhone","url":"https://example.com/ios","os":["iOS"]},{"url":"https://example.com/later","after":"2190-01-01T00:00:00+05:30"},{"split":[{"url":"https://example.com/arm-a"},{"url":"https://example.com/arm-b"}],"languages":["sv"]}]', true, false, false, false, 302, '2027-01-01 08:59:40.119734+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980299459, 1798793980299459, 0, 0, '', 'logged', 'https://example.com/logged', 'admin', 'logged settled https://example.com/logged', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.298+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980327363, 1798793980327363, 0, 0, 'second.example.net', 'plain', 'https://example.org/', 'admin', 'plain settled https://example.org/', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.326887+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980359460, 1798793980359460, 0, 0, '', 'E7zlPJF', 'https://example.com/generated', 'admin', 'e7zlpjf https://example.com/generated', '[]', '[]', '[]', false, false, false, false, 302, '2027-01-01 08:59:40.34377+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 7623825135748674563, NULL);
INSERT INTO public.links VALUES (1798793980375922, 1798793980375922, 0, 0, '', 'y13CEbim29U9sRgi', 'https://example.com/unguessable', 'admin', 'y13cebim29u9srgi https://example.com/unguessable', '[]', '[]', '[]', false, false, false, false, 302, '2027-01-01 08:59:40.375466+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980392552, 1798793980392552, 0, 0, '', 'waiting', 'https://example.com/', 'admin', 'waiting https://example.com/', '[]', '[]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.392148+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980405879, 1798793980405879, 0, 0, '', 'enriched', 'https://example.com/', 'admin', 'enriched https://example.com/', '[]', '[]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.405498+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980486217, 1798793980486217, 0, 12, '', '25xtZKG', 'https://example.com/imported', 'admin', '25xtzkg first settled https://example.com/imported', '[]', '["settled"]', '[]', false, false, false, false, 302, '2027-01-01 08:59:40.468637+00', 'First', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 7911048178806494097, NULL);
INSERT INTO public.links VALUES (1798793980486218, 1798793980486218, 0, 0, '', 'V19eIN1', 'https://example.com/imported', 'admin', 'v19ein1 second settled https://example.com/imported', '[]', '["settled"]', '[]', false, false, false, false, 302, '2027-01-01 08:59:40.468637+00', 'Second', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 7911048178806494097, NULL);
INSERT INTO public.links VALUES (1798793980486219, 1798793980486219, 0, 0, '', 'upLvwYb', 'https://example.com/twice', 'admin', 'uplvwyb settled https://example.com/twice', '[]', '["settled"]', '[]', false, false, false, false, 302, '2027-01-01 08:59:40.468637+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9064567982308480658, NULL);
INSERT INTO public.links VALUES (1798793981616197, 1798793981616197, 0, 0, '', 'uwiq58M', 'https://example.com/order', 'admin', 'uwiq58m settled https://example.com/order', '[]', '["settled"]', '[]', false, false, false, false, 302, '2027-01-01 08:59:41.615646+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, -2380217014647827836, NULL);
INSERT INTO public.links VALUES (1798793980048780, 1798793980048780, 1, 0, '', 'capped', 'https://example.com/capped', 'admin', 'capped settled https://example.com/capped', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.048281+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, NULL, NULL);
INSERT INTO public.links VALUES (1798793980141101, 1798793985327457, 0, 0, '', 'New-Name', 'https://example.com/Old-Name', 'admin', 'new-name old-name settled https://example.com/old-name', '["Old-Name"]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.140739+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980240046, 1798793986003859, 0, 0, '', 'erased', 'https://example.com/erased', 'admin', 'erased settled https://example.com/erased', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.239571+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-01 08:59:45.387249+00', NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980259234, 1798793986036172, 0, 0, '', 'blocked', 'https://example.com/blocked', 'admin', 'blocked settled https://example.com/blocked', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.258838+00', NULL, NULL, NULL, NULL, 'Spam', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980188027, 1798793986105477, 0, 0, '', 'deleted', 'https://example.com/deleted', 'admin', 'deleted settled https://example.com/deleted', '[]', '["settled"]', '[]', true, false, false, false, 302, '2027-01-01 08:59:40.187606+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-01 08:59:46.105327+00', NULL, NULL, NULL, NULL);
INSERT INTO public.links VALUES (1798793980280875, 1798793986253707, 0, 0, '', 'freed', '', 'admin', 'freed purged', '["purged"]', '[]', '[]', true, false, false, true, 302, '2027-01-01 08:59:40.280495+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-01 08:59:46.217763+00', NULL, NULL, NULL, NULL);
INSERT INTO public.receipts VALUES ('admin/0/order-1842', '6705d1aa05fd26a30c94d2de506d683671cc1f4012069d5a787967b7972b09f3', 1798793981616197, '2027-01-01 08:59:41.628395+00');
INSERT INTO public.routes VALUES ('', 'plain', 1798793979796137, '\x94cf000663fe5c309aa9b968747470733a2f2f6578616d706c652e636f6d2f706c61696ec39bc2c0c0cd012ec0c3c0c2c2c090', NULL);
INSERT INTO public.routes VALUES ('', 'Sale-2026', 1798793979835552, '\x94cf000663fe5c3134a0bd68747470733a2f2f6578616d706c652e636f6d2f53616c652d32303236c39bc2c0c0cd012d3cc2c0c2c2c090', NULL);
INSERT INTO public.routes VALUES ('', 'Привет', 1798793979865870, '\x94cf000663fe5c31ab0ed93868747470733a2f2f6578616d706c652e636f6d2f254430253946254431253830254430254238254430254232254430254235254431253832c39bc2cb41f9dcf73001f9adc0cd0134c0c2c0c2c2c090', NULL);
INSERT INTO public.routes VALUES ('', '메뉴', 1798793979876577, '\x94cf000663fe5c31d4e1d92668747470733a2f2f6578616d706c652e636f6d2f254542254139253934254542253839254234c3c0', NULL);
INSERT INTO public.routes VALUES ('', 'locked', 1798793979993263, '\x94cf000663fe5c339cafba68747470733a2f2f6578616d706c652e636f6d2f6c6f636b6564c39bc2c0c0cd012ec0c2c0c2c2d961246172676f6e32696424763d3139246d3d31393435362c743d322c703d312454506f454a2f493430366432546864644a55647953412477655a4777647a3950705275553167745132457777557a7150664847466e463254652b4e4f626b4945415190', NULL);
INSERT INTO public.routes VALUES ('', 'capped', 1798793980048780, '\x94cf000663fe5c34758cba68747470733a2f2f6578616d706c652e636f6d2f636170706564c39bc2c0c0cd012ec0c2c0c2c3c090', NULL);
INSERT INTO public.routes VALUES ('', 'scheduled', 1798793980071411, '\x94cf000663fe5c34cdf3bd68747470733a2f2f6578616d706c652e636f6d2f7363686564756c6564c39bc2c0cb41f9dcf73001f9adcd012ec0c2b868747470733a2f2f6578616d706c652e636f6d2f736f6f6ec2c2c090', NULL);
INSERT INTO public.routes VALUES ('', 'expired', 1798793980093223, '\x94cf000663fe5c352327bb68747470733a2f2f6578616d706c652e636f6d2f65787069726564c39bc2cb41dacddabf45eff6c0cd012ec0c2c0c3c2c090', NULL);
INSERT INTO public.routes VALUES ('', 'ruled', 1798793980120346, '\x94cf000663fe5c358d1ab968747470733a2f2f6578616d706c652e636f6d2f72756c6564c39bc2c0c0cd012ec0c2c0c2c2c09383a46e616d65a66950686f6e65a375726cb768747470733a2f2f6578616d706c652e636f6d2f696f73a26f7391a3694f5382a375726cb968747470733a2f2f6578616d706c652e636f6d2f6c61746572a56166746572d7ff000000019dcf25a882a573706c69749281a375726cb968747470733a2f2f6578616d706c652e636f6d2f61726d2d6181a375726cb968747470733a2f2f6578616d706c652e636f6d2f61726d2d62a96c616e67756167657391a27376', NULL);
INSERT INTO public.routes VALUES ('', 'erased', 1798793980240046, '\x94cf000663fe5c3760aeba68747470733a2f2f6578616d706c652e636f6d2f657261736564c3c0', NULL);
INSERT INTO public.routes VALUES ('', 'logged', 1798793980299459, '\x94cf000663fe5c3848c3ba68747470733a2f2f6578616d706c652e636f6d2f6c6f67676564c3c0', NULL);
INSERT INTO public.routes VALUES ('second.example.net', 'plain', 1798793980327363, '\x94cf000663fe5c38b5c3b468747470733a2f2f6578616d706c652e6f72672fc3c0', NULL);
INSERT INTO public.routes VALUES ('', 'E7zlPJF', 1798793980359460, '\x94cf000663fe5c393324bd68747470733a2f2f6578616d706c652e636f6d2f67656e657261746564c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'y13CEbim29U9sRgi', 1798793980375922, '\x94cf000663fe5c397372bf68747470733a2f2f6578616d706c652e636f6d2f756e677565737361626c65c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'waiting', 1798793980392552, '\x94cf000663fe5c39b468b468747470733a2f2f6578616d706c652e636f6d2fc3c0', NULL);
INSERT INTO public.routes VALUES ('', 'enriched', 1798793980405879, '\x94cf000663fe5c39e877b468747470733a2f2f6578616d706c652e636f6d2fc3c0', NULL);
INSERT INTO public.routes VALUES ('', '25xtZKG', 1798793980486217, '\x94cf000663fe5c3b2249bc68747470733a2f2f6578616d706c652e636f6d2f696d706f72746564c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'V19eIN1', 1798793980486218, '\x94cf000663fe5c3b224abc68747470733a2f2f6578616d706c652e636f6d2f696d706f72746564c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'upLvwYb', 1798793980486219, '\x94cf000663fe5c3b224bb968747470733a2f2f6578616d706c652e636f6d2f7477696365c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'uwiq58M', 1798793981616197, '\x94cf000663fe5c4c6045b968747470733a2f2f6578616d706c652e636f6d2f6f72646572c2c0', NULL);
INSERT INTO public.routes VALUES ('', 'New-Name', 1798793980141101, '\x94cf000663fe5c35de2dbc68747470733a2f2f6578616d706c652e636f6d2f4f6c642d4e616d65c3c0', 1798793985327457);
INSERT INTO public.routes VALUES ('', 'Old-Name', 1798793980141101, '\x94cf000663fe5c35de2dbc68747470733a2f2f6578616d706c652e636f6d2f4f6c642d4e616d65c3c0', 1798793985327457);
INSERT INTO public.routes VALUES ('', 'blocked', 1798793980259234, '\x94cf000663fe5c37aba2a0c39bc3c0c0cd012ec0c2c0c2c2c090', 1798793986036172);
INSERT INTO public.routes VALUES ('', 'deleted', 1798793980188027, '\x94cf000663fe5c36957ba0c39bc3c0c0cd012ec0c2c0c2c2c090', 1798793986105477);
INSERT INTO public.routes VALUES ('', 'purged', 1798793980280875, '\x94cf000663fe5c38002ba0c39bc3c0c0cd012ec0c2c0c2c2c090', 1798793986217931);
INSERT INTO public.routes VALUES ('', 'freed', NULL, NULL, 1798793986253707);
INSERT INTO public.salts VALUES (20818, '\x72004080bd7f8c255a8c3689e4f4fe84', '2027-01-08 08:59:35.710163+00');
INSERT INTO public.salts VALUES (20819, '\xbd9dae5311380e4e95eccc32615bdaf2', '2027-01-09 00:00:00+00');
INSERT INTO public.salts VALUES (20820, '\xa3e67437224b2e57aadc69f3918693d6', '2027-01-10 00:00:00+00');
INSERT INTO public.salts VALUES (20821, '\x9e895b22d67b31fc7c6bad0cfdc691b6', '2027-01-11 00:00:00+00');
INSERT INTO public.salts VALUES (20822, '\x76e0454d39781228073af194593d624a', '2027-01-12 00:00:00+00');
INSERT INTO public.salts VALUES (20499, '\xf7d9fe8ae962ac92c9d0df61c72e1cb3', '2027-01-08 08:59:40.543494+00');
INSERT INTO public.salts VALUES (20468, '\x0a64ceb0ee6cf7e2004b3381b7a12420', '2027-01-08 08:59:40.543494+00');
INSERT INTO public.salts VALUES (20527, '\xd6fdb6d59f79c172d66ceee41e3741e4', '2027-01-08 08:59:40.543494+00');
INSERT INTO public.salts VALUES (20513, '\x550344d90ffbbd0549b26971b7e5b9ea', '2027-01-08 08:59:41.491472+00');
ALTER TABLE ONLY public.abuse_reports
    ADD CONSTRAINT abuse_reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.domains
    ADD CONSTRAINT domains_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.install
    ADD CONSTRAINT install_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.link_tags
    ADD CONSTRAINT link_tags_pkey PRIMARY KEY (tag, link_id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_pkey PRIMARY KEY (domain, code);
ALTER TABLE ONLY public.salts
    ADD CONSTRAINT salts_pkey PRIMARY KEY (day);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (digest);
CREATE INDEX abuse_reports_by_link ON public.abuse_reports USING btree (link_id);
CREATE UNIQUE INDEX keys_by_digest ON public.keys USING btree (digest);
CREATE INDEX links_blocked ON public.links USING btree (id) WHERE (blocked IS NOT NULL);
CREATE INDEX links_by_domain ON public.links USING btree (domain, id);
CREATE INDEX links_by_expiry ON public.links USING btree (expiration_date) WHERE (expiration_date IS NOT NULL);
CREATE INDEX links_by_external_id ON public.links USING btree (external_id) WHERE (external_id IS NOT NULL);
CREATE INDEX links_by_maker ON public.links USING btree (created_by, id);
CREATE UNIQUE INDEX links_by_revision ON public.links USING btree (revision);
CREATE INDEX links_cached ON public.links USING btree (id) WHERE ((cache_seconds IS NOT NULL) OR (redirect_status = ANY (ARRAY[301, 308])));
CREATE INDEX links_deleted ON public.links USING btree (id) WHERE (deleted_at IS NOT NULL);
CREATE INDEX links_search ON public.links USING gin (search public.gin_trgm_ops);
CREATE INDEX links_to_reuse ON public.links USING btree (reuse_key) WHERE (reuse_key IS NOT NULL);
CREATE INDEX routes_by_edit ON public.routes USING btree (edited) WHERE (edited IS NOT NULL);
