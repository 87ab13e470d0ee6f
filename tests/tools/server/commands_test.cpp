#include <csignal>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(commands)

/// Runs `script` as the service `script`, in the server or in a `waybill work`.
struct ScriptService {
  ScriptService(bool use_worker, const std::string& script) {
    const std::string path = server.directory.write("job.sh", script);
    if (!use_worker) server.options.config = "[services.script]\ncommand = [\"bash\", \"" + path + "\"]";
    server.start();
    if (!use_worker) return;
    ProcessOptions worker_options = server.make_cli_options({"work", "script", "--", "bash", path});
    worker_options.working_directory = server.directory.path();
    worker.emplace(worker_options);
  }

  Server server{{.start = false}};
  std::optional<Process> worker;
};

BOOST_AUTO_TEST_CASE(output_through_tee_is_complete) {
  for (const bool use_worker : {false, true}) {
    const ScriptService service(
        use_worker, "exec > >(tee -a job.log) 2> >(tee -a errors.log >&2); echo ok; echo warning >&2");
    for (int run_index = 0; run_index < 20; ++run_index) {
      const std::string id = service.server.submit(R"({"service":"script"})");
      BOOST_TEST(get_string(service.server.wait_for_status(id, "DONE"), "/output") == "ok\n");
      BOOST_TEST(contains(service.server.get("/v1/tasks/" + id + "/log").text, "warning"));
    }
  }
}

BOOST_AUTO_TEST_CASE(sighup_aborts_nothing) {
  for (const bool use_worker : {false, true}) {
    ScriptService service(use_worker, "touch started; until [ -e finish ]; do sleep 0.05; done");
    Server& server = service.server;
    Process& process = use_worker ? *service.worker : server.process();
    const std::string id = server.submit(R"({"service":"script"})");
    BOOST_REQUIRE(wait_until([&] { return exists(server.directory.path() / "started"); }));

    process.signal(SIGHUP);
    BOOST_REQUIRE(wait_until([&] {
      return !process.is_running() || (process.read_stdout() + process.read_stderr())
                                          .contains(use_worker ? "ignoring SIGHUP" : "SIGHUP: reloaded");
    }));
    BOOST_REQUIRE(process.is_running());
    process.signal(SIGHUP);
    server.directory.write("finish", "");
    server.wait_for_status(id, "DONE");
    BOOST_TEST(server.get_history(id) == "Created Attempted Succeeded");
    server.wait_for_status(server.submit(R"({"service":"script"})"), "DONE");
    process.signal(SIGTERM);
    BOOST_TEST(process.wait().exit_code == 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
