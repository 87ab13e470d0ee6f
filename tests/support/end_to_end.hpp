// The common includes of end-to-end tests. TOPIC_test.cpp has this structure, with its helpers inside the
// suite, since the files are compiled as one unity file:
//
//   namespace waybill::test {
//   BOOST_AUTO_TEST_SUITE(TOPIC)
//   …
//   BOOST_AUTO_TEST_SUITE_END()
//   }  // namespace waybill::test
#pragma once

#include <boost/test/unit_test.hpp>

#include "tests/support/receiver.hpp"
#include "tests/support/server.hpp"

namespace waybill::test {

/// `BOOST_TEST(contains(text, "substring"))` prints `text` on failure.
inline boost::test_tools::assertion_result contains(std::string_view text, std::string_view substring) {
  boost::test_tools::assertion_result result = text.contains(substring);
  if (!result) result.message() << '"' << substring << "\" is not in: " << text;
  return result;
}

}  // namespace waybill::test
