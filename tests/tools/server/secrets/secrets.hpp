// The secrets that the rotation tests use, and the server's report on them.
#pragma once

#include <fmt/format.h>

#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {

inline const std::string old_secret(32, 'o'), new_secret(32, 'n');
inline const Environment only_old_secret = {{"WAYBILL_SECRET", old_secret}};
inline const Environment both_secrets = {{"WAYBILL_SECRET", new_secret},
                                         {"WAYBILL_SECRET_PREVIOUS", old_secret}};
inline const Environment only_new_secret = {{"WAYBILL_SECRET", new_secret}};

/// Returns a summary of /v1/secrets, such as `current 2 needed, previous 0, undecryptable 0`.
inline std::string describe_secrets(const Api& node) {
  const Json reply = node.get("/v1/secrets").ok();
  std::string text;
  for (const Json& secret : reply.at("secrets").as_array()) {
    text += fmt::format("{} {}{}, ", get_string(secret, "/role"), get_integer(secret, "/partners"),
                        secret.at("needed").as_bool() ? " needed" : "");
  }
  return text + fmt::format("undecryptable {}", get_integer(reply, "/undecryptable_partners"));
}

/// Stops `server` with SIGTERM, and starts it with `environment`.
inline void restart_with(Server& server, const Environment& environment) {
  BOOST_TEST(server.stop() == 0);
  server.options.environment = environment;
  server.start();
}

}  // namespace waybill::test
