// Tests the C++ workflow API, on both the embedded engine and a remote worker.
#include <future>
#include <mutex>

#include "tests/support/end_to_end.hpp"
#include "waybill/client.hpp"
#include "waybill/engine.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(workflows)

using namespace std::chrono_literals;

/// Workflows that are selected by their input, and that record each call of a step's function.
struct TestWorkflows {
  std::string run_recorded_step(
      WorkflowContext& context, const std::string& name,
      const std::function<std::string()>& function = [] { return ""; }, RetryPolicy retry = {}) {
    return context.run_step(
        name,
        [&](const std::string& key) {
          {
            const std::lock_guard lock(mutex);
            calls[context.task] += key.substr(context.task.size() + 1) + " ";
          }
          return function();
        },
        retry);
  }

  std::string get_calls(const std::string& task) {
    const std::lock_guard lock(mutex);
    return calls[task];
  }

  std::string run_order(WorkflowContext& context) {
    run_recorded_step(context, "reserve");
    try {
      context.sleep("cool-off", 5ms);
      const std::string approval = context.wait_for_signal("approval", 1h);
      const std::array labels{context.start_task("label", {.service = "label", .input = "1"}),
                              context.start_task("label", {.service = "label", .input = "2"})};
      const std::string first_label = context.get_result(labels[0]);
      return "[" + approval + "," + first_label + "," + context.get_result(labels[1]) + "]";
    } catch (const Interrupted&) {
      context.call_task("refund", {.service = "label", .input = "3"});
      run_recorded_step(context, "release");
      throw;
    }
  }

  std::string run_caught_failures(WorkflowContext& context) {
    std::string messages;
    try {
      context.wait_for_signal("never", 5ms);
    } catch (const TimeoutError& error) {
      messages += error.what();
    }
    try {
      context.call_task("call", {.service = "label"});
    } catch (const TaskFailed& error) {
      messages += error.what();
    }
    try {
      context.deliver_document("notify", "nobody", "text");
    } catch (const TaskFailed& error) {
      messages += error.what();
    }
    try {
      context.run_step("large", [](const std::string&) { return std::string(2 << 20, 'a'); });
    } catch (const StepFailed& error) {
      messages += error.what();
    }
    const std::array operations{context.start_signal_wait("never"), context.start_timer("soon", 5ms)};
    return messages + " first=" + std::to_string(context.wait_for_first("race", operations));
  }

  std::string run_workflow(WorkflowContext& context) {
    ++start_count;
    if (context.input == R"("order")") return run_order(context);
    if (context.input == R"("failures")") return run_caught_failures(context);
    if (context.input == R"("long")") {
      for (int index = 0; index < 100; ++index)
        context.run_step("item", [](const std::string&) { return ""; });
      for (int index = 0; index < 3; ++index) context.wait_for_signal("next");
      return "";
    }
    run_recorded_step(context, "reserve");
    return run_recorded_step(context, "charge",
                             [&] { return is_bank_available ? "paid" : throw std::runtime_error("no bank"); },
                             {.limit = 2, .wait = 1ms});
  }

  Workflow make_workflow() { return Workflow(std::bind_front(&TestWorkflows::run_workflow, this)); }

  static std::string print_label(Attempt& attempt) {
    return attempt.input == "null" ? throw PermanentFailure("no parcel") : attempt.input;
  }

  static void wait_until_awaiting_signal(Tasks& tasks, const std::string& id) {
    BOOST_REQUIRE(wait_until(
        [&] { return get_value(parse_json(tasks.get(id).json), "/waiting_for/signals/0").is_string(); }));
  }

  void check_signal_and_children(Tasks& tasks, const std::string& id) {
    tasks.send_signal(id, "approval", R"({"by":"ann"})");
    BOOST_TEST(tasks.wait(id).output == R"([{"by":"ann"},1,2])");
    BOOST_TEST(get_calls(id) == "0/reserve ");
    BOOST_TEST(tasks.checkpoints(id).back().name == "label#2");
    BOOST_CHECK_THROW(tasks.send_signal(id, "approval"), Error);
  }

  void check_compensation(Tasks& tasks) {
    const std::string id = tasks.submit({.service = "flow", .input = R"("order")"});
    wait_until_awaiting_signal(tasks, id);
    tasks.interrupt(id);
    BOOST_TEST(tasks.wait(id).status == "STOPPED");
    BOOST_TEST(get_calls(id) == "0/reserve 0/release ");

    tasks.restart(id);
    wait_until_awaiting_signal(tasks, id);
    tasks.interrupt(id);
    BOOST_TEST(tasks.wait(id).status == "STOPPED");
    BOOST_TEST(get_calls(id) == "0/reserve 0/release 0.1/release ");
  }

  void check_failures(Tasks& tasks) {
    const TaskInfo task = tasks.wait(tasks.submit({.service = "flow", .input = R"("failures")"}));
    BOOST_TEST(task.status == "DONE");
    for (const char* text : {"no signal never", "is FAILED: no parcel", "partner nobody does not exist",
                             "over 1048576 bytes", "first=1"})
      BOOST_TEST(contains(task.output, text));
  }

  void check_restarts(Tasks& tasks) {
    const std::string id = tasks.submit({.service = "flow"});
    BOOST_TEST(tasks.wait(id).message == "no bank");
    is_bank_available = true;
    tasks.restart(id);
    BOOST_TEST(tasks.wait(id).output == R"("paid")");
    tasks.restart(id, /*force=*/true, "charge");
    BOOST_TEST(tasks.wait(id).status == "DONE");
    BOOST_TEST(get_calls(id) == "0/reserve 0/charge 0/charge 0/charge 0/charge 1/charge ");
  }

  /// With one thread, a run is kept before the next attempt begins.
  void check_long_run_is_not_replayed(Tasks& tasks) {
    start_count = 0;
    const std::string id = tasks.submit({.service = "flow", .input = R"("long")"});
    for (int index = 0; index < 3; ++index) {
      wait_until_awaiting_signal(tasks, id);
      tasks.send_signal(id, "next");
    }
    BOOST_TEST(tasks.wait(id).status == "DONE");
    BOOST_TEST(start_count == 1);
  }

  void check_all(Tasks& tasks) {
    check_compensation(tasks);
    check_failures(tasks);
    check_restarts(tasks);
    check_long_run_is_not_replayed(tasks);
  }

  std::mutex mutex;
  std::map<std::string, std::string> calls;
  std::atomic<bool> is_bank_available = false;
  std::atomic<int> start_count = 0;
};

BOOST_FIXTURE_TEST_CASE(embedded_engine_runs_workflows_and_resumes_those_of_an_earlier_engine,
                        TestWorkflows) {
  const TempDirectory directory;
  const auto start_engine = [&] {
    auto engine = std::make_unique<EmbeddedEngine>(EngineOptions{.data = directory.path()});
    engine->handle("flow", make_workflow());
    engine->handle("label", print_label);
    engine->start();
    return engine;
  };
  auto engine = start_engine();
  const std::string order = engine->submit({.service = "flow", .input = R"("order")"});
  const std::string long_run = engine->submit({.service = "flow", .input = R"("long")"});
  for (const std::string& id : {order, long_run}) wait_until_awaiting_signal(*engine, id);
  engine.reset();
  engine = start_engine();
  check_signal_and_children(*engine, order);
  for (int index = 0; index < 3; ++index) engine->send_signal(long_run, "next");
  BOOST_TEST(engine->wait(long_run).status == "DONE");
  BOOST_TEST(engine->checkpoints(long_run).size() == 106U);
  check_all(*engine);
}

BOOST_FIXTURE_TEST_CASE(worker_runs_workflows_and_survives_server_restart, TestWorkflows) {
  Server server;
  Client client({.url = server.url, .token = server.token});
  Worker flow_worker(client, "flow", make_workflow()), label_worker(client, "label", print_label);
  const std::array working{std::async(std::launch::async, &Worker::run, &flow_worker),
                           std::async(std::launch::async, &Worker::run, &label_worker)};
  const std::shared_ptr<void> stop_workers(nullptr, [&](void*) {
    for (Worker* worker : {&flow_worker, &label_worker}) worker->stop(), worker->stop();
  });
  const std::string order = client.submit({.service = "flow", .input = R"("order")"});
  wait_until_awaiting_signal(client, order);
  server.restart();
  check_signal_and_children(client, order);
  check_all(client);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
