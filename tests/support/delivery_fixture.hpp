// A server and a receiver, for delivery tests.
#pragma once

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

struct DeliveryFixture : Server {
  using Server::Server;

  /// `fields` are JSON object members. `partner_url` defaults to the receiver's /NAME.
  HttpReply put_partner(const std::string& name, const std::string& fields = "",
                        std::string partner_url = "") const {
    if (partner_url.empty()) partner_url = receiver.url("/" + name);
    return put("/v1/partners/" + name,
               R"({"url":")" + partner_url + '"' + (fields.empty() ? "" : ",") + fields + "}");
  }

  static std::string make_delivery(const std::string& partner, const std::string& content,
                                   const std::string& fields) {
    return R"({"partner":")" + partner + R"(","document":)" + JsonBody(Json{{"content", content}}).text +
           (fields.empty() ? "" : ",") + fields + "}";
  }

  std::string deliver(const std::string& partner, const std::string& content = "hello",
                      const std::string& fields = "") const {
    return submit(make_delivery(partner, content, fields));
  }

  /// Submits `count` deliveries with the contents 0, 1, 2 and so on, and returns their ids.
  Strings deliver_many(const std::string& partner, int count) const {
    std::string batch;
    for (int i = 0; i < count; ++i) batch += (i ? "," : "") + make_delivery(partner, std::to_string(i), "");
    const Json reply = post("/v1/tasks/batch", R"({"tasks":[)" + batch + "]}").ok();
    Strings ids;
    for (const Json& id : reply.at("ids").as_array()) ids.push_back(get_string(id, ""));
    return ids;
  }

  void wait_for_count(const std::string& partner, const std::string& expected_status, int count) const {
    const auto get_counts = [&] { return get("/v1/stats?partner=" + partner).ok(); };
    if (!wait_until([&] { return get_value(get_counts(), "/status/" + expected_status) == count; })) {
      throw std::runtime_error(std::to_string(count) + " tasks did not reach status " + expected_status +
                               ": " + JsonBody(get_counts()).text);
    }
  }

  /// Submits a delivery with no retries, waits until it is FAILED, and returns its `transport_message`.
  std::string deliver_expecting_failure(const std::string& partner) const {
    return get_string(wait_for_status(deliver(partner, "hello", R"("retry":{"limit":0})"), "FAILED"),
                      "/transport_message");
  }

  /// Returns the request bodies received for `partner`, separated by spaces.
  std::string get_bodies(const std::string& partner) const {
    std::string text;
    for (const ReceivedRequest& request : receiver.requests()) {
      if (request.target == "/" + partner) text += (text.empty() ? "" : " ") + request.body;
    }
    return text;
  }

  /// Runs `waybill ARGUMENTS` and returns its stdout without the final newline. Throws if it fails.
  std::string run_command(Strings arguments, std::string input = {}) const {
    const ProcessResult result = run_cli(std::move(arguments), std::move(input));
    if (result.exit_code != 0) throw std::runtime_error("the command failed: " + result.out + result.err);
    return result.out.substr(0, result.out.rfind('\n'));
  }

  Receiver receiver;
};

/// Preloads tests/support/fake_network. The server can reach only 127.0.0.1, so Kafka is used only if it is
/// there.
struct FakeNetworkFixture : DeliveryFixture {
  FakeNetworkFixture()
      : DeliveryFixture({.arguments = {"--allow-network", "127.0.0.1/32"},
                         .environment = get_preload_environment(),
                         .allow_loopback = false,
                         .kafka = is_kafka_journal() && get_test_brokers().starts_with("127.0.0.1:")}) {
    if (!read_log().contains("fake network: loaded"))
      throw std::runtime_error("the server did not preload libfake_network.so:\n" + read_log());
  }

  /// LD_PRELOAD splits a path at spaces, and LD_LIBRARY_PATH does not.
  static Environment get_preload_environment() {
    std::string search_path = FAKE_NETWORK_DIRECTORY;
    if (const char* inherited_path = std::getenv("LD_LIBRARY_PATH"))
      search_path += std::string(":") + inherited_path;
    return {{"LD_PRELOAD", "libfake_network.so"}, {"LD_LIBRARY_PATH", search_path}};
  }

  bool has_blocked_connection() const { return read_log().contains("fake network: stopped"); }
};

}  // namespace waybill::test
