<clickhouse>
    <profiles>
        <default/>
        <cloud><cloud_mode>1</cloud_mode></cloud>
        <cluster_analyst>
            <profile>analyst</profile>
            <constraints>
                <max_result_rows><min>0</min><max>1000000</max></max_result_rows>
            </constraints>
        </cluster_analyst>
    </profiles>
    <quotas><default/></quotas>
    <users>
        <!-- The process itself. It can have no password, so it may do next to nothing. -->
        <default>
            <password/>
            <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
        </default>
        <hopcount>
            <password from_env="PASSWORD"/>
        </hopcount>
        <!-- What a shared server's administrator would hand out. -->
        <tenant>
            <password from_env="PASSWORD"/>
            <grants><query>GRANT ALL ON rented.*</query></grants>
        </tenant>
        <reader>
            <password from_env="PASSWORD"/>
            <grants><query>GRANT SELECT ON rented.*</query></grants>
        </reader>
        <!-- With what Hopcount asks for on a cluster. -->
        <member>
            <password from_env="PASSWORD"/>
            <grants>
                <query>GRANT ALL ON rented.*</query>
                <query>GRANT SELECT ON system.processes</query>
                <query>GRANT SELECT ON system.clusters</query>
                <query>GRANT SELECT ON system.replicas</query>
                <query>GRANT REMOTE, CLUSTER ON *.*</query>
                <query>GRANT TABLE ENGINE ON *</query>
            </grants>
        </member>
        <!-- The analyst of deploy/clickhouse-users.xml, on a cluster with a secret. -->
        <cluster_analyst>
            <password from_env="PASSWORD"/>
            <profile>cluster_analyst</profile>
            <default_database>hopcount</default_database>
            <grants>
                <query>GRANT SELECT ON hopcount.clicks</query>
                <query>GRANT SELECT ON hopcount.links</query>
                <query>GRANT SELECT ON hopcount.stored_hits_local</query>
                <query>GRANT SELECT ON hopcount.stored_links_local</query>
                <query>GRANT SELECT ON hopcount.stored_base_local</query>
            </grants>
        </cluster_analyst>
        <cloud>
            <password from_env="PASSWORD"/>
            <profile>cloud</profile>
        </cloud>
    </users>
</clickhouse>
