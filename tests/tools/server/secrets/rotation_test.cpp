// Rotates the secret of a single server.
#include "tests/tools/server/secrets/secrets.hpp"

namespace waybill::test {
namespace {

constexpr const char* credential_fields =
    R"("headers":{"X-Key":"key"},"auth":{"type":"basic","username":"user","password":"pass"})";

struct RotationFixture : DeliveryFixture {
  explicit RotationFixture(ServerOptions server_options = {.environment = only_old_secret})
      : DeliveryFixture(std::move(server_options)) {
    put_partner("acme", credential_fields).ok();
    put_partner("no-credentials").ok();
  }

  void check_delivery_has_credentials(const std::string& partner = "acme") const {
    BOOST_TEST(get_integer(wait_for_status(deliver(partner), "DONE"), "/retries") == 0);
    BOOST_TEST(receiver.requests().back().header("x-key") == "key");
    BOOST_TEST(receiver.requests().back().header("authorization") == "Basic dXNlcjpwYXNz");
  }
};

struct SecretFileFixture : RotationFixture {
  SecretFileFixture() : RotationFixture({.environment = {{"WAYBILL_SECRET", ""}}, .kafka = false}) {}
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rotation, RotationFixture)

BOOST_AUTO_TEST_CASE(credentials_are_reencrypted_once_and_then_need_only_the_new_secret) {
  put_partner("on-hold", credential_fields).ok();
  post("/v1/partners/on-hold/hold", Json{{"reason", "maintenance"}}).ok();
  BOOST_TEST(describe_secrets(*this) == "current 2 needed, undecryptable 0");

  restart_with(*this, both_secrets);
  BOOST_TEST(describe_secrets(*this) == "current 2 needed, previous 0, undecryptable 0");
  BOOST_TEST(contains(run_command({"secrets"}), "previous"));
  check_delivery_has_credentials();
  restart();

  stop();
  remove_views();
  options.environment = only_new_secret;
  start();
  check_delivery_has_credentials();
  BOOST_TEST(get_string(get("/v1/partners/on-hold").ok(), "/hold_reason") == "maintenance");
  const Json trail = get("/v1/audit?name=acme").ok();
  BOOST_TEST(get_string(trail, "/changes/0/verb") == "reencrypt");
  BOOST_TEST(get_value(trail, "/changes/0/replaced_credentials") == parse_json("[]"));
  BOOST_TEST(get_string(trail, "/changes/1/verb") == "put");

  restart_with(*this, only_old_secret);
  BOOST_TEST(describe_secrets(*this) == "current 0 needed, undecryptable 2");
}

BOOST_AUTO_TEST_CASE(running_attempts_keep_their_tokens) {
  for (int count = 0; count < 2; ++count) submit(R"({"service":"a"})");
  const boost::json::object repeatable = {{"claim_id", "first"}, {"lease_ms", 600'000}};
  const Json first = claim("a", repeatable), second = claim("a", {{"lease_ms", 600'000}});

  restart_with(*this, both_secrets);
  BOOST_TEST(claim("a", repeatable) == first);
  BOOST_TEST(get_value(report(first, "success"), "/ok") == true);

  restart_with(*this, only_new_secret);
  Json wrong_token = second;
  wrong_token.at("token") = first.at("token");
  BOOST_TEST(get_string(report(wrong_token, "success"), "/code") == "stale_attempt");
  for (int count = 0; count < 2; ++count) BOOST_TEST(get_value(report(second, "success"), "/ok") == true);
  BOOST_TEST(get_string(report(second, "fail"), "/code") == "stale_attempt");
  BOOST_TEST(get_history(get_string(second, "/task")) == "Created Attempted Succeeded");
}

BOOST_AUTO_TEST_CASE(old_secret_dropped_too_early_holds_the_partner_until_it_is_restored) {
  restart_with(*this, only_new_secret);
  const std::string id = deliver("acme");
  wait_for_status(id, "HELD");
  BOOST_TEST(
      contains(get_string(get("/v1/partners/acme").ok(), "/settings_error"), "WAYBILL_SECRET_PREVIOUS"));
  BOOST_TEST(contains(run_command({"secrets"}), "under another secret: 1"));
  // The partner now has one credential under each secret.
  put_partner("acme", R"("headers":{"X-Key":"key"})").ok();

  restart_with(*this, both_secrets);
  BOOST_TEST(get_integer(wait_for_status(id, "DONE"), "/retries") == 0);
  BOOST_TEST(describe_secrets(*this) == "current 1 needed, previous 0, undecryptable 0");
  check_delivery_has_credentials();
}

BOOST_FIXTURE_TEST_CASE(generated_secret_file_is_rotated_despite_kills, SecretFileFixture) {
  // Large enough for the re-encryption to take several commits.
  const int partner_count = 300;
  for (int index = 1; index < partner_count; ++index)
    put_partner(fmt::format("p{}", index),
                fmt::format(R"("headers":{{"X-Key":"{}"}})", std::string(4'000, 'k')))
        .ok();
  const auto secret_file = data_directory() / "secret", previous_file = data_directory() / "secret.previous";
  std::filesystem::rename(secret_file, previous_file);
  const auto backup = directory.path() / "backup";
  run_command({"backup", backup, "--data", data_directory()});
  BOOST_TEST(read_file(backup / "secret.previous") == read_file(previous_file));

  kill();
  for (Millis lifetime_ms = 0; lifetime_ms < 300; lifetime_ms += 15) {
    launch();
    sleep_ms(lifetime_ms);
    kill();
  }
  start();
  BOOST_TEST(read_file(secret_file) != read_file(previous_file));
  BOOST_TEST(describe_secrets(*this) ==
             fmt::format("current {} needed, previous 0, undecryptable 0", partner_count));
  std::filesystem::remove(previous_file);
  restart();
  BOOST_TEST(describe_secrets(*this) == fmt::format("current {} needed, undecryptable 0", partner_count));
  check_delivery_has_credentials();
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
