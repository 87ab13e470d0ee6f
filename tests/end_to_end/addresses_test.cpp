#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(addresses)

// This case makes no delivery, so it opens no connection.
BOOST_FIXTURE_TEST_CASE(internal_address_literal_is_rejected_in_every_notation, FakeNetworkFixture) {
  for (const std::string host : {"127.0.0.2",
                                 "127.2",
                                 "0x7f.2",
                                 "2130706434",
                                 "0177.0.0.2",
                                 "127.0.0.2.",
                                 "0.0.0.0",
                                 "10.0.0.1",
                                 "172.16.0.1",
                                 "172.31.255.255",
                                 "192.168.1.1",
                                 "100.64.0.1",
                                 "169.254.1.1",
                                 "198.18.0.1",
                                 "224.0.0.1",
                                 "255.255.255.255",
                                 "[::1]",
                                 "[::]",
                                 "[::ffff:10.0.0.1]",
                                 "[fe80::1]",
                                 "[fd00::1]",
                                 "[ff02::1]",
                                 "[64:ff9b::a00:1]",
                                 "[2002:a00:1::]"}) {
    for (const std::string scheme : {"http://", "sftp://"}) {
      const HttpReply reply = put_partner("p", "", scheme + host + "/");
      BOOST_TEST((reply.status == 400 && contains(reply.text, "--allow-network")),
                 host << ": " << reply.text);
    }
  }
  for (const std::string host :
       {"127.0.0.1", "192.0.2.1", "[2001:db8::1]", "[64:ff9b::c000:201]", "partner.test"}) {
    BOOST_TEST(put_partner("p", "", "https://" + host + "/").status < 300, host);
  }
  BOOST_TEST(!has_blocked_connection());
}

BOOST_FIXTURE_TEST_CASE(host_name_is_checked_after_resolution, FakeNetworkFixture) {
  const auto make_oauth_settings = [](const std::string& host) {
    return R"("auth":{"type":"oauth2","client_id":"a","client_secret":"b","token_url":"http://)" + host +
           R"("})";
  };
  for (const std::string host : {"10-0-0-1.test", "127-0-0-2.test", "169-254-1-1.test", "fd00--1.test"}) {
    for (const std::string scheme : {"http://", "https://", "ftp://", "sftp://"}) {
      put_partner("direct", "", scheme + host).ok();
      BOOST_TEST(contains(deliver_expecting_failure("direct"), "--allow-network"));
    }
    put_partner("token", make_oauth_settings(host)).ok();
    BOOST_TEST(contains(deliver_expecting_failure("token"), "--allow-network"));
    BOOST_TEST(contains(post("/v1/partners/direct/test").text, "--allow-network"));
  }
  BOOST_TEST(put_partner("token", make_oauth_settings("10.0.0.1")).status == 400);

  receiver.set_handler(
      [](const ReceivedRequest&) { return MockResponse{307, "", {{"Location", "http://10-0-0-1.test/"}}}; });
  put_partner("moved", "", "http://127-0-0-1.test:" + std::to_string(receiver.port())).ok();
  BOOST_TEST(contains(deliver_expecting_failure("moved"), "redirects are not followed"));
  BOOST_TEST(receiver.request_count() == 1U);
  BOOST_TEST(!has_blocked_connection());

  // An address that passes the check reaches the fake network, which blocks the connection.
  put_partner("public", "", "http://192-0-2-1.test").ok();
  deliver_expecting_failure("public");
  BOOST_TEST(has_blocked_connection());
}

BOOST_FIXTURE_TEST_CASE(unresolvable_host_name_is_retryable_failure, FakeNetworkFixture) {
  put_partner("p", R"("retry":{"limit":1,"wait_ms":1})", "http://nowhere.test/").ok();
  const std::string id = deliver("p");
  BOOST_TEST(contains(get_string(wait_for_status(id, "FAILED"), "/transport_message"), "resolve"));
  BOOST_TEST(get_history(id) == "Created Attempted Failed Attempted Failed");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
