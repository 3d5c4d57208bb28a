<clickhouse>
    <profiles>
        <analyst>
            <!-- 2 lets BI tools send their own settings, within the constraints. -->
            <readonly>2</readonly>
            <allow_ddl>0</allow_ddl>
            <!-- The missing side of an outer join is NULL, as in standard SQL, and not 0. -->
            <join_use_nulls>1</join_use_nulls>
            <!-- With it, 26.7 fails at IS NULL on a column of the views. -->
            <optimize_functions_to_subcolumns>0</optimize_functions_to_subcolumns>
            <max_execution_time>60</max_execution_time>
            <max_memory_usage>2000000000</max_memory_usage>
            <max_result_rows>1000000</max_result_rows>
            <max_threads>4</max_threads>
            <max_concurrent_queries_for_user>8</max_concurrent_queries_for_user>
            <!-- Each has a minimum because 0 means no limit. -->
            <constraints>
                <!-- Grafana asks for a few seconds more than its own limit of 60. -->
                <max_execution_time><min>1</min><max>120</max></max_execution_time>
                <max_memory_usage><min>1</min><max>2000000000</max></max_memory_usage>
                <max_result_rows><min>1</min><max>1000000</max></max_result_rows>
                <max_threads><min>1</min><max>4</max></max_threads>
                <max_concurrent_queries_for_user><readonly/></max_concurrent_queries_for_user>
            </constraints>
        </analyst>
    </profiles>

    <users>
        <analyst>
            <password from_env="ANALYST_PASSWORD"/>
            <networks>
                <ip>::/0</ip>
            </networks>
            <profile>analyst</profile>
            <quota>default</quota>
            <default_database>hopcount</default_database>
            <grants>
                <query>GRANT SELECT ON hopcount.clicks</query>
                <query>GRANT SELECT ON hopcount.hits</query>
                <query>GRANT SELECT ON hopcount.links</query>
                <query>GRANT SELECT ON hopcount.conversions</query>
                <query>GRANT SELECT ON hopcount.destinations</query>
                <!-- These list only what this user may read. The first two read the third. -->
                <query>GRANT SELECT ON information_schema.*</query>
                <query>GRANT SELECT ON INFORMATION_SCHEMA.*</query>
                <query>GRANT SELECT ON system.parts</query>
            </grants>
        </analyst>
    </users>
</clickhouse>
