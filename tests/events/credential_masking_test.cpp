// Which parts of a URL, and which headers, are hidden.
#include "events/support/credential_masking.hpp"

#include <boost/test/unit_test.hpp>

namespace waybill {

BOOST_AUTO_TEST_SUITE(credential_masking)

BOOST_AUTO_TEST_CASE(a_url_keeps_what_identifies_its_destination) {
  for (const char* url :
       {"", "https://a/b@c", "sftp://a/~/in/", "https://a/?tenant=7&flag&&b=123456789012345#top"})
    BOOST_TEST(mask_url(url) == url);
}

BOOST_AUTO_TEST_CASE(a_url_loses_its_credentials) {
  BOOST_TEST(mask_url("https://user:p@ss@a/b") == "https://[hidden]@a/b");
  BOOST_TEST(mask_url("/?Api_Key=1&a=b&sig=2#access_token=3") ==
             "/?Api_Key=[hidden]&a=b&sig=[hidden]#access_token=[hidden]");
  BOOST_TEST(mask_url("/?b=1234567890123456") == "/?b=[hidden]");
  BOOST_TEST(mask_url("/?1234567890123456&MTIzNDU2Nzg5MDEyMw==") == "/?[hidden]&[hidden]");
}

BOOST_AUTO_TEST_CASE(headers_are_hidden_by_name_in_any_case) {
  const std::vector<std::string> hidden_names{"X-Pin"};
  BOOST_TEST(
      mask_headers(
          "HTTP/1.1 401 a: b\r\nx-pin : 1\r\nSET-COOKIE: a;\r\n b=c:d\r\nWWW-Authenticate: Basic\r\n\r\n",
          hidden_names) == "x-pin:[hidden]\nSET-COOKIE:[hidden]\nWWW-Authenticate:Basic\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
