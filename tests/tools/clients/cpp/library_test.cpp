// Tests the public C++ library. Shared behaviour is tested on both the embedded engine and a remote worker.
#include <future>

#include "tests/support/end_to_end.hpp"
#include "waybill/client.hpp"
#include "waybill/engine.hpp"

namespace waybill::test {
namespace {

using namespace std::chrono_literals;

/// A handler whose behaviour is selected by the attempt's input.
std::string handle_by_input(Attempt& attempt) {
  if (attempt.input == R"("flaky")" && attempt.number < 3) throw std::runtime_error("not yet");
  if (attempt.input == R"("failing")") throw std::runtime_error("always fails");
  if (attempt.input == R"("hopeless")") throw PermanentFailure("no such \xff customer");
  if (attempt.input == R"("text")") return "plain text";
  if (attempt.input == R"("traced")")
    return attempt.attributes.at("input") + " " + attempt.traceparent + " " + attempt.tracestate;
  if (attempt.input == R"("long")") {
    attempt.log("begun");
    attempt.progress(1, 2);
    attempt.sleep(1h);
  }
  return attempt.input;
}

std::string format_event_types(const std::vector<EventInfo>& events) {
  std::string types;
  for (const EventInfo& event : events) types += event.type + " ";
  return types;
}

std::string get_error(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code + ": " + error.what();
  }
  return "no error";
}

void check_outcomes(Tasks& tasks) {
  const std::vector<std::string> ids = tasks.submit_all(
      std::vector<Job>{{.service = "obey", .input = "[9007199254740993]", .attributes = {{"a", "b"}}},
                       {.service = "obey", .input = R"("text")"},
                       {.service = "obey", .input = R"("flaky")", .retry = RetryPolicy{.wait = 1ms}},
                       {.service = "obey", .input = R"("hopeless")"}});
  BOOST_TEST(tasks.wait(ids.at(0)).output == "[9007199254740993]");
  BOOST_TEST(tasks.wait(ids.at(1)).output == R"("plain text")");
  BOOST_TEST(tasks.wait(ids.at(2)).retries == 2);
  BOOST_TEST(tasks.wait(ids.at(3)).message == "no such \xef\xbf\xbd customer");
  BOOST_TEST(format_event_types(tasks.history(ids[3])) == "Created Attempted Failed ");
  const std::vector<AttemptInfo> attempts = tasks.attempts(ids[2]);
  BOOST_REQUIRE(attempts.size() == 3);
  BOOST_TEST((attempts[0].outcome == "Failed" && attempts[2].outcome == "Succeeded"));
  BOOST_TEST(tasks.attempts(ids[0]).at(0).output == "[9007199254740993]");
  const std::string traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  const std::string traced = tasks.submit({.service = "obey",
                                           .input = R"("traced")",
                                           .attributes = {{"input", "csv"}},
                                           .traceparent = traceparent,
                                           .tracestate = "a=1"});
  BOOST_TEST(tasks.wait(traced).output == "\"csv " + traceparent + " a=1\"");
  // Longer than one page of each list.
  const std::string retried = tasks.submit(
      {.service = "obey", .input = R"("failing")", .retry = RetryPolicy{.limit = 510, .wait = 0ms}});
  tasks.wait(retried);
  BOOST_TEST(tasks.attempts(retried).size() == 511);
  BOOST_TEST(tasks.history(retried).size() == 1023);
  BOOST_TEST(tasks.wait(tasks.submit({.service = "obey", .after = {ids[3]}})).run_state == "NOT_STARTED");
  BOOST_TEST(tasks.restart(ids[0], true).status == "PENDING");
}

void check_stopping(Tasks& tasks) {
  const auto wait_for_start = [&](const std::string& id) {
    BOOST_REQUIRE(
        wait_until([&] { return get_value(parse_json(tasks.get(id).json), "/progress/total") == 2; }));
  };
  const std::string first = tasks.submit(
      {.service = "obey", .input = R"("long")", .other_fields = R"({"interruption":"resubmittable"})"});
  wait_for_start(first);
  BOOST_TEST(tasks.log(first) == "begun\n");
  BOOST_TEST(tasks.wait(first, 5ms).status == "RUNNING");
  BOOST_TEST(tasks.resubmit(first).run_state == "INTERRUPTING");
  BOOST_REQUIRE(wait_until([&] { return tasks.get(first).ended(); }));
  wait_for_start(tasks.get(first).resubmitted_as);
  tasks.interrupt(tasks.get(first).resubmitted_as);
  BOOST_TEST(tasks.wait(first).run_state == "INTERRUPTED");

  const Job short_timeout_job{.service = "obey",
                              .input = R"("long")",
                              .retry = RetryPolicy{.limit = 1, .wait = 0ms},
                              .timeout = 50ms};
  BOOST_TEST(tasks.wait(tasks.submit(short_timeout_job)).message == "timed out after 50 ms");
}

void check_request_errors(Tasks& tasks) {
  BOOST_TEST(contains(get_error([&] { tasks.submit({.service = "a", .input = R"(1,"priority":5)"}); }),
                      "input must be JSON"));
  BOOST_TEST(contains(get_error([&] { tasks.submit({.service = "a", .other_fields = R"({"knd":1})"}); }),
                      "\"kind\""));
  BOOST_TEST(contains(get_error([&] { tasks.get("nonsense"); }), "not_found"));
  BOOST_TEST(contains(get_error([&] { tasks.interrupt(""); }), "not_found"));
  const Job keyed{.service = "a", .idempotency_key = "k"};
  BOOST_TEST(tasks.submit(keyed) == tasks.submit(keyed));
  BOOST_TEST(contains(get_error([&] { tasks.restart(tasks.submit(keyed)); }), "not_final"));
}

void check_erasure(Tasks& tasks) {
  const std::vector<std::string> ids =
      tasks.submit_all(std::vector<Job>(2, {.service = "obey", .input = "4711"}));
  for (const std::string& id : ids) tasks.wait(id);
  BOOST_TEST(tasks.erase(ids[0], true).erased_count == 1);
  BOOST_TEST(tasks.get(ids[0]).erased_at == "");

  const ErasureInfo erasure = tasks.erase(ids[0]);
  BOOST_TEST(erasure.erased_count == 1);
  BOOST_TEST((erasure.state == "erased" || erasure.state == "pending"));
  BOOST_TEST(tasks.get(ids[0]).output == "");
  BOOST_TEST(tasks.get(ids[0]).erased_at == tasks.history(ids[0]).back().at);
  BOOST_TEST(tasks.history(ids[0]).back().type == "Erased");
  BOOST_TEST(tasks.erase(ids[0]).erased_count == 0);
  BOOST_TEST(tasks.get(ids[1]).output == "4711");

  BOOST_TEST(contains(get_error([&] { tasks.erase(tasks.submit({.service = "idle"})); }), "not_final"));
  BOOST_TEST(contains(get_error([&] { tasks.erase("0000000000002"); }), "not_found"));
  BOOST_CHECK_THROW(tasks.erase(""), Error);
}

void check_all(Tasks& tasks) {
  check_outcomes(tasks);
  check_stopping(tasks);
  check_request_errors(tasks);
  check_erasure(tasks);
}

}  // namespace

BOOST_AUTO_TEST_CASE(embedded_engine_runs_handlers) {
  const TempDirectory directory;
  EmbeddedEngine engine({.data = directory.path()});
  engine.handle("obey", handle_by_input);
  engine.handle("split",
                [&](Attempt& attempt) { return engine.submit({.service = "obey", .parent = attempt.task}); });
  BOOST_CHECK_THROW(engine.get("a"), std::logic_error);
  BOOST_CHECK_THROW(EmbeddedEngine({.data = directory.path()}), std::runtime_error);
  engine.start();
  check_all(engine);
  BOOST_TEST(engine.wait(engine.submit({.service = "split"})).status == "DONE");
}

BOOST_AUTO_TEST_CASE(engine_shutdown_aborts_running_task_and_next_engine_runs_waiting_task) {
  const TempDirectory directory;
  std::string aborted, waiting;
  {
    EmbeddedEngine engine({.data = directory.path(), .drain_grace = 10ms});
    engine.handle("obey", handle_by_input);
    engine.start();
    aborted = engine.submit({.service = "obey", .input = R"("long")"});
    waiting = engine.submit({.service = "obey"});
    BOOST_REQUIRE(wait_until([&] { return !engine.log(aborted).empty(); }));
  }
  EmbeddedEngine engine({.data = directory.path()});
  engine.handle("obey", handle_by_input);
  engine.start();
  BOOST_TEST(engine.get(aborted).status == "ABORTED");
  BOOST_TEST(engine.wait(waiting).status == "DONE");
}

BOOST_FIXTURE_TEST_CASE(worker_runs_handlers_and_survives_server_restart, Server) {
  Client client({.url = url, .token = token});
  Worker worker(client, "obey", handle_by_input, {.prefetch = 1});
  const auto working = std::async(std::launch::async, &Worker::run, &worker);
  const std::shared_ptr<void> stop_worker(nullptr, [&](void*) { worker.stop(), worker.stop(); });
  check_all(client);

  const std::string holder = client.submit({.service = "obey", .input = R"("long")"});
  const std::string prefetched = client.submit({.service = "obey"});
  wait_for_status(prefetched, "RUNNING");
  restart();
  client.interrupt(prefetched);
  BOOST_TEST(client.wait(prefetched).status == "STOPPED");
  client.interrupt(holder);
  BOOST_TEST(client.wait(client.submit({.service = "obey"})).status == "DONE");

  const Client unauthorized({.url = url, .token = "wrong"});
  BOOST_TEST(contains(get_error([&] { Worker(unauthorized, "obey", handle_by_input).run(); }), "token"));
}

BOOST_FIXTURE_TEST_CASE(published_message_reaches_a_handler_with_its_type, Server) {
  Client client({.url = url, .token = token});
  client.request("PUT", "/v1/services/invoice",
                 R"({"subscriptions":[{"type":"order.*","attributes":{"a":"b"}}]})");
  Worker worker(client, "invoice",
                [](Attempt& attempt) { return attempt.message_type + " " + attempt.input; });
  const auto working = std::async(std::launch::async, &Worker::run, &worker);
  const std::shared_ptr<void> stop_worker(nullptr, [&](void*) { worker.stop(); });

  Message message{.type = "order.shipped", .content = "[7]", .attributes = {{"a", "b"}}};
  const PublishedMessage published = client.publish_message(message);
  BOOST_TEST(client.wait(published.ids.at(0)).output == R"("order.shipped [7]")");
  BOOST_TEST(client.publish_message(message).document != published.document);
  message.idempotency_key = "k";
  BOOST_TEST((client.publish_message(message).ids == client.publish_message(message).ids));
  BOOST_TEST(client.publish_message({.type = "order.shipped", .content = "1"}).ids.empty());
}

BOOST_FIXTURE_TEST_CASE(received_document_is_stored_once_and_downloaded, Server) {
  Client client({.url = url, .token = token});
  client.request("PUT", "/v1/partners/acme", "{}");
  client.request("PUT", "/v1/services/orders",
                 R"({"subscriptions":[{"type":"waybill.*","attributes":{"a":"b","file_name":"c"}}]})");
  const IncomingDocument document{.partner = "acme",
                                  .content = std::string("\0\xff", 2),
                                  .file_name = "c",
                                  .attributes = {{"a", "b"}},
                                  .idempotency_key = "k"};
  const ReceivedDocument received = client.receive_document(document);
  BOOST_TEST(received.ids.size() == 1U);
  BOOST_TEST(client.receive_document(document).id == received.id);
  BOOST_TEST(client.download_document(received.document) == document.content);
}

BOOST_AUTO_TEST_CASE(retried_submit_reuses_idempotency_key) {
  Receiver proxy([](const ReceivedRequest& request) {
    return MockResponse{.body = R"({"ids":["x"]})",
                        .fault = request.index ? MockResponse::Fault::none : MockResponse::Fault::reset};
  });
  BOOST_TEST(Client({.url = proxy.url(), .token = "t"}).submit({.service = "a"}) == "x");
  const std::vector<ReceivedRequest> requests = proxy.wait_for_requests(2);
  BOOST_TEST(requests[0].body == requests[1].body);
  BOOST_TEST(contains(requests[0].body, "idempotency_key"));
}

BOOST_FIXTURE_TEST_CASE(benchmark_runs_requested_tasks, Server) {
  const ProcessResult remote =
      run_cli({"bench", "bulk", "single", "latency", "deliver", "--server", url, "--tasks", "12", "--payload",
               "70", "--fail", "2", "--mediation-keys", "3"});
  BOOST_TEST(remote.exit_code == 0, remote.err);
  const std::vector<Json> done = list_tasks("status=DONE");
  BOOST_TEST(done.size() == 48U);
  for (const Json& task : done) {
    const auto size =
        get_integer(task, get_value(task, "/partner").is_null() ? "/input_size" : "/document/size");
    BOOST_TEST((size == 70 && task.at("retries") == 2 && task.at("idempotency_key").is_string() &&
                task.at("mediation_key").is_string()));
  }

  BOOST_TEST(run_cli({"bench", "bulk", "--server", url, "--tasks", "1", "--no-idempotency-keys"}).exit_code ==
             0);
  BOOST_TEST(list_tasks("status=DONE").front().at("idempotency_key").is_null());

  const TempDirectory scratch;
  const ProcessResult embedded = run_cli(
      {"bench", "latency", "--tasks", "3", "--idempotency-keys", "--json", "--folder", scratch.path()});
  BOOST_TEST(parse_json(embedded.out).at("p99_ms").to_number<double>() > 0);
  BOOST_TEST(contains(embedded.out, "server_cpu_us_per_task"));
  BOOST_TEST(is_empty(scratch.path()));
}

}  // namespace waybill::test
