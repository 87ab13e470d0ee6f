// Tests three nodes under load while they and their broker are killed, frozen and restarted. The broker
// requires SASL over TLS and grants only the permissions that docs/cluster.md lists.
#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include "tests/cluster/load_generator.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(process_faults)

void grant_permissions(const std::string& brokers) {
  std::vector<rd_kafka_AclBinding_t*> bindings;
  const auto allow = [&](rd_kafka_ResourceType_t resource, rd_kafka_AclOperation_t operation) {
    bindings.push_back(rd_kafka_AclBinding_new(resource, "waybill.", RD_KAFKA_RESOURCE_PATTERN_PREFIXED,
                                               "User:waybill", "*", operation,
                                               RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW, nullptr, 0));
  };
  for (const auto operation :
       {RD_KAFKA_ACL_OPERATION_CREATE, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_OPERATION_WRITE,
        RD_KAFKA_ACL_OPERATION_DELETE, RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS}) {
    allow(RD_KAFKA_RESOURCE_TOPIC, operation);
  }
  allow(RD_KAFKA_RESOURCE_GROUP, RD_KAFKA_ACL_OPERATION_READ);

  rd_kafka_t* client = rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0);
  rd_kafka_brokers_add(client, brokers.c_str());
  rd_kafka_queue_t* replies = rd_kafka_queue_new(client);
  rd_kafka_CreateAcls(client, bindings.data(), bindings.size(), nullptr, replies);
  rd_kafka_event_t* reply = rd_kafka_queue_poll(replies, -1);
  BOOST_TEST(!rd_kafka_event_error(reply));
  rd_kafka_event_destroy(reply);
  rd_kafka_queue_destroy(replies);
  rd_kafka_AclBinding_destroy_array(bindings.data(), bindings.size());
  rd_kafka_destroy(client);
}

struct SecuredBroker {
  SecuredBroker() {
    make_certificate(keys);
    const std::string keystore =
        read_file(keys.path() / "key.pem") + read_file(keys.path() / "certificate.pem");
    broker.emplace(fmt::format(R"(
listeners=PLAINTEXT://{0},SASL_SSL://{1},CONTROLLER://127.0.0.1:{2}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.quorum.voters=1@127.0.0.1:{2}
ssl.keystore.type=PEM
ssl.keystore.location={3}
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_waybill="right";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS)",
                               plaintext_address, secured_address, ports[2].number(),
                               keys.write("both.pem", keystore)));
    broker->wait_until_ready();
  }

  std::string format_credentials(const std::string& password) const {
    return fmt::format(R"(
security.protocol = "sasl_ssl"
sasl.mechanism = "PLAIN"
sasl.username = "waybill"
sasl.password = "{}"
ssl.ca.location = "{}/certificate.pem"
)",
                       password, keys.path().string());
  }

  ServerOptions make_options(const std::string& password) const {
    return {.config = "topic_format = \"json\"\n[kafka]" + format_credentials(password),
            .kafka = true,
            .topic_prefix = "waybill",
            .start = false,
            .brokers = secured_address};
  }

  TempDirectory keys;
  ReservedPort ports[3];
  std::string plaintext_address = fmt::format("127.0.0.1:{}", ports[0].number());
  std::string secured_address = fmt::format("127.0.0.1:{}", ports[1].number());
  std::optional<DedicatedBroker> broker;
};

/// The ACLs allow `topic`, but not the sources' consumer group.
void check_secured_sources(const SecuredBroker& broker, const std::string& topic) {
  std::string config;
  for (const std::string password : {"right", "wrong-password"}) {
    config += fmt::format(R"([sources.{0}]
brokers = "{1}"
topic = "{2}"
service = "import"
[sources.{0}.kafka]
group.id = "forbidden"{3})",
                          password.substr(0, 5), broker.secured_address, topic,
                          broker.format_credentials(password));
  }
  Server server({.config = config, .kafka = false});
  BOOST_TEST(wait_until([&] {
    const std::string sources = server.get("/v1/sources").text;
    return get_value(parse_json(sources), "/sources/0/lag") == 0 &&
           contains(sources, "Invalid username or password");
  }));
  BOOST_TEST(get_string(server.get("/v1/tasks?limit=1").ok(), "/tasks/0/origin/name").starts_with(topic));
  BOOST_TEST(get_value(server.get("/v1/sources").ok(), "/sources/0/last_error").is_null());
  BOOST_TEST(!contains(server.get("/v1/sources").text + server.read_log(), "wrong-password"));
}

BOOST_FIXTURE_TEST_CASE(no_data_is_lost_when_nodes_and_broker_crash_freeze_and_restart, SecuredBroker) {
  BOOST_TEST(contains(Server(make_options("wrong")).launch().wait().err, "Invalid username or password"));
  BOOST_TEST(contains(Server(make_options("right")).launch().wait().err, "uthorization failed"));
  grant_permissions(plaintext_address);

  ThreeNodeCluster cluster(make_options("right"));
  LoadGenerator load(cluster);
  const auto check_progress = [&](const char* after) {
    BOOST_TEST_CHECKPOINT(after);
    load.wait_for_progress();
    BOOST_TEST_MESSAGE("tasks complete after " << after);
  };
  check_progress("the start");
  cluster.a.restart();
  check_progress("a crash and a restart");
  cluster.wait_until_balanced();

  cluster.b.freeze();
  cluster.c.kill();
  check_progress("one node froze and another crashed");
  cluster.b.thaw();
  std::filesystem::remove_all(cluster.c.data_directory());
  cluster.c.start();
  cluster.wait_until_balanced();
  check_progress("both recovered, one with no data");

  broker->kill();
  BOOST_TEST(cluster.a.stop() == 0);
  broker->launch();
  broker->wait_until_ready();
  cluster.a.start();
  cluster.wait_until_balanced();
  check_progress("the broker crashed");
  load.finish_and_check(plaintext_address);
  check_secured_sources(*this, "waybill.tasks." + cluster.domains[0]);

  // The permissions are also sufficient for rewriting the topic.
  cluster.b.stop();
  cluster.c.stop();
  wait_for_balanced_layout({&cluster.a});
  const std::string cleanup = "/v1/cleanup?domain=" + cluster.domains[0];
  const std::string log_start =
      fmt::format("waybill.journal:{}:-2", get_domain_shard(cluster.a, cluster.domains[0]));
  BOOST_TEST(get_value(cluster.a.post(cleanup, R"({"older_than_ms":0})").ok(), "/trimmed") == true);
  BOOST_TEST(wait_until([&] {
    return !contains(run_checked({"kcat", "-Q", "-b", plaintext_address, "-t", log_start}), "offset 0\n");
  }));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
