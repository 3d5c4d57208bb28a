ALTER TABLE stored_links ADD COLUMN IF NOT EXISTS workspace LowCardinality(String) DEFAULT 'default';

ALTER TABLE stored_links ADD INDEX IF NOT EXISTS by_workspace workspace TYPE set(0) GRANULARITY 1;

-- Written out, or a search for a workspace could not pass over the parts that are there.
ALTER TABLE stored_links MATERIALIZE INDEX by_workspace;

-- The CRC-32 of the URL that was served, or 0 if that is not known.
ALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS destination UInt32;

ALTER TABLE incoming_hits ADD COLUMN IF NOT EXISTS destination UInt32;

-- That of the hit's hop_id, or 0 if it got none.
ALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS token UInt32;

ALTER TABLE incoming_hits ADD COLUMN IF NOT EXISTS token UInt32;

-- Where a link has led or may lead, besides its present long_url. A copy, like stored_links.
CREATE TABLE IF NOT EXISTS stored_destinations
(
    link_id UInt64,
    url String CODEC(ZSTD(1)),
    revision UInt64
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (link_id, url)
SETTINGS
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 10;

-- A copy too. The key is the caller's id, as a failover may give one conversion two revisions.
CREATE TABLE IF NOT EXISTS stored_conversions
(
    link_id UInt64,
    origin LowCardinality(String),
    id String,
    revision UInt64,
    event LowCardinality(String),
    customer_id String,
    amount Int64,
    currency LowCardinality(String),
    time DateTime64(3, 'UTC'),
    click_time DateTime64(3, 'UTC'),
    token UInt32,
    -- The rest is the click's, and empty while that is not stored.
    matched UInt8,
    segment UInt64,
    position UInt32,
    visitor UInt64,
    destination UInt32,
    bot_name LowCardinality(String),
    bot_kind LowCardinality(String),
    browser LowCardinality(String),
    os LowCardinality(String),
    device LowCardinality(String),
    country LowCardinality(String),
    region LowCardinality(String),
    city LowCardinality(String),
    referrer LowCardinality(String),
    channel LowCardinality(String),
    language LowCardinality(String),
    utm_source LowCardinality(String),
    utm_medium LowCardinality(String),
    utm_campaign LowCardinality(String),
    utm_term String,
    utm_content String,
    qr Bool,
    variant LowCardinality(String)
)
ENGINE = ReplacingMergeTree(matched)
ORDER BY (link_id, origin, id)
SETTINGS
    index_granularity = 2048,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 10;

-- The next three tables are made from the hits, and are in no backup. See clickhouse/rollups.
-- One UTC day of a link, a tag or a workspace, by one dimension. The arrays run in parallel.
CREATE TABLE IF NOT EXISTS rollup_days
(
    subject String,
    dimension LowCardinality(String),
    day UInt32,
    stamp Int64,
    -- A report reads most of these three, which ZSTD would make twice as slow.
    labels Array(String) CODEC(LZ4),
    hits Array(UInt64) CODEC(T64, LZ4),
    visitors Array(UInt64) CODEC(T64, LZ4),
    -- The quarter of an hour, its hits, and the visitors who came first in it and who came last.
    quarters Array(Array(Tuple(UInt8, UInt32, UInt32, UInt32))) CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(stamp)
ORDER BY (subject, dimension, day)
SETTINGS
    index_granularity = 16,
    index_granularity_bytes = 1048576,
    merge_max_block_size_bytes = 1048576,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 10;

CREATE TABLE IF NOT EXISTS rollup_indexes
(
    subject String,
    stamp Int64,
    body String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(stamp)
ORDER BY subject
SETTINGS
    index_granularity = 8,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 10;

-- A link's hits that were stored before `through`, while the erasures had the digest `marks`.
CREATE TABLE IF NOT EXISTS rollup_totals
(
    link_id UInt64 CODEC(Delta, LZ4),
    through Int64,
    marks UInt64,
    people UInt64,
    bots UInt64
)
ENGINE = ReplacingMergeTree(through)
ORDER BY link_id
SETTINGS
    index_granularity = 2048,
    fsync_after_insert = 1,
    fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 10;

-- How the default domain's short URLs begin, for the view of links.
CREATE TABLE IF NOT EXISTS stored_base
(
    url String,
    stamp DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(stamp)
ORDER BY url
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
