// Shares one server among the cases of a suite, where startup would take longer than each case:
//
//   BOOST_FIXTURE_TEST_SUITE(TOPIC, SuiteServer, *SuiteServer::with_config(toml))
#pragma once

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

class SuiteServer : public Api {
 public:
  SuiteServer() : Api(*shared_server_) {}
  ~SuiteServer() { server.print_log_if_failed(); }

  static auto with_config(std::string config = {}) {
    return boost::unit_test::fixture(
        [config] { shared_server_ = std::make_unique<Server>(ServerOptions{.config = config}); },
        [] { shared_server_.reset(); });
  }

  /// The test case's name, for use as a unique service name or key.
  const std::string case_name = boost::unit_test::framework::current_test_case().p_name;
  Server& server = *shared_server_;

  /// Submits a job. The service defaults to `case_name`.
  std::string submit_job(boost::json::object fields = {}) const {
    fields.emplace("service", case_name);
    return submit(fields);
  }
  HttpReply post_action(const std::string& id, const std::string& action) const {
    return post("/v1/tasks/" + id + "/" + action);
  }
  /// Returns the status and run state, such as `STOPPED INTERRUPTED`.
  std::string get_state(const std::string& id) const {
    const Json task = get_task(id);
    return get_string(task, "/status") + " " + get_string(task, "/run_state");
  }
  /// Like `get_state`, but first waits until the task has `status`.
  std::string wait_for_state(const std::string& id, const std::string& status) const {
    return status + " " + get_string(wait_for_status(id, status), "/run_state");
  }
  std::string get_log(const std::string& id) const { return get("/v1/tasks/" + id + "/log").text; }

 private:
  static inline std::unique_ptr<Server> shared_server_;
};

}  // namespace waybill::test
