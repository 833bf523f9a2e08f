-- A row a minute: the slow file's stall, beside all else that the server said at that poll.
-- It is in DuckDB's SQL, whose PIVOT makes a column of each value that it finds.
CREATE TABLE minutes AS
WITH counters AS (
    PIVOT dm_os_performance_counters ON counter_name USING max(cntr_value) GROUP BY polled_at
), waits AS (
    PIVOT dm_os_wait_stats ON wait_type USING max(wait_time_ms) GROUP BY polled_at
), statements AS (
    PIVOT dm_exec_query_stats ON text USING max(total_physical_reads) AS reads GROUP BY polled_at
)
SELECT
    polled_at,
    f.io_stall_read_ms,
    counters.* EXCLUDE (polled_at),
    waits.* EXCLUDE (polled_at),
    coalesce(COLUMNS(statements.* EXCLUDE (polled_at)), 0),  -- not in the cache: not yet run
    CAST(replace(s.unused, ' KB', '') AS BIGINT) AS unused_kb,
    (
        SELECT count(*) FROM dm_io_pending_io_requests AS p
        WHERE p.polled_at = f.polled_at AND p.io_handle = f.file_handle
    ) AS pending_io
FROM dm_io_virtual_file_stats AS f
JOIN counters USING (polled_at)
JOIN waits USING (polled_at)
LEFT JOIN statements USING (polled_at)
JOIN sp_spaceused AS s USING (polled_at)
WHERE f.name = 'Sales_data'
ORDER BY polled_at;
