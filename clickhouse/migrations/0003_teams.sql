ALTER TABLE stored_links ADD COLUMN IF NOT EXISTS workspace LowCardinality(String) DEFAULT 'default';

ALTER TABLE stored_links ADD INDEX IF NOT EXISTS by_workspace workspace TYPE set(0) GRANULARITY 1;

-- Written out, or a search for a workspace could not pass over the parts that are there.
ALTER TABLE stored_links MATERIALIZE INDEX by_workspace;

-- The CRC-32 of the URL that was served, or 0 if that is not known.
ALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS destination UInt32;

ALTER TABLE incoming_hits ADD COLUMN IF NOT EXISTS destination UInt32;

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
