#include <atomic>
#include <random>

#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(deliveries)

const std::string old_secret = "whsec_b2xkLXNpZ25pbmcta2V5LTAxMjM0NTY3ODk=";
const std::string new_secret = "whsec_bmV3LXNpZ25pbmcta2V5LTAxMjM0NTY3ODk=";

/// Returns the secrets that the Standard Webhooks library accepts for each request, such as "old,new new".
std::string list_accepted_secrets(const std::vector<ReceivedRequest>& requests) {
  boost::json::array messages;
  for (const ReceivedRequest& request : requests) {
    boost::json::object headers;
    for (const auto& [name, value] : request.headers) headers[name] = value;
    messages.push_back({{"body", request.body}, {"headers", headers}});
  }
  const ProcessResult verified = run_process({.command = {"tools/python", "-c", R"(
import json, sys
from standardwebhooks.webhooks import Webhook, WebhookVerificationError
def accepts(secret, message):
    try:
        return Webhook(secret).verify(message["body"], message["headers"]) is not None
    except WebhookVerificationError:
        return False
secrets = dict(zip(["old", "new"], sys.argv[1:]))
print(*(",".join(n for n, s in secrets.items() if accepts(s, m)) for m in json.load(sys.stdin)), end="")
)",
                                                          old_secret, new_secret},
                                              .input = JsonBody(Json(messages)).text});
  return verified.exit_code == 0 ? verified.out : verified.err;
}

BOOST_FIXTURE_TEST_CASE(each_attempt_has_identical_body_and_valid_signature, DeliveryFixture) {
  const std::string content = "{ \"to\" :\t\"🚚 \\u00e9\\n\",\r\n \"id\":9007199254740993 }  ";
  receiver.set_handler([](const ReceivedRequest& request) {
    return request.index == 0 ? MockResponse{500, std::string("\xff\xfe\0", 3)}
                              : MockResponse{201, R"({"receipt":7})"};
  });
  put_partner("acme", R"("retry":{"wait_ms":1},"secret":")" + old_secret + '"').ok();
  const std::string id = deliver("acme", content);
  const Json done = wait_for_status(id, "DONE");
  BOOST_TEST(get_history(id) == "Created Attempted Failed Attempted Succeeded");
  BOOST_TEST(get_string(list_events(id).at(2), "/message") == "HTTP 500");
  BOOST_TEST(get_string(done, "/transport_message") == "HTTP 201");
  BOOST_TEST(get_integer(done, "/output/receipt") == 7);
  for (const ReceivedRequest& request : receiver.requests()) {
    BOOST_TEST(request.body == content);
    BOOST_TEST(request.header("webhook-id") == id);
  }

  // This document is large enough to be signed in chunks.
  run_command({"partner", "set", "acme", "--secret", old_secret, "--secret", new_secret});
  wait_for_status(deliver("acme", '"' + std::string(600'000, 'x') + '"'), "DONE");
  run_command({"partner", "set", "acme", "--secret", "@" + directory.write("secret", new_secret + "\r\n")});
  wait_for_status(deliver("acme", content), "DONE");
  BOOST_TEST(list_accepted_secrets(receiver.requests()) == "old old old,new new");

  receiver.set_handler(
      [](const ReceivedRequest&) { return MockResponse{500, std::string("\xff\xfe\0", 3)}; });
  BOOST_TEST(deliver_expecting_failure("acme") == "HTTP 500");
  BOOST_TEST(get_value(list_tasks().front(), "/output").is_string());
}

BOOST_FIXTURE_TEST_CASE(faulty_response_fails_attempt_and_is_retried, DeliveryFixture) {
  const auto retry_after = [](std::string value) {
    return MockResponse{503, "", {{"Retry-After", std::move(value)}}};
  };
  const std::time_t in_an_hour = std::time(nullptr) + 3600;
  char date[40];
  std::strftime(date, sizeof date, "%a, %d %b %Y %T GMT", std::gmtime(&in_an_hour));
  struct Row {
    MockResponse response;
    std::string message;
    Millis wait_ms_min, wait_ms_max;
  };
  const std::vector<Row> rows{{{.fault = MockResponse::Fault::no_response}, "timed out", 7, 7},
                              {{.fault = MockResponse::Fault::reset}, "reset", 7, 7},
                              {{.fault = MockResponse::Fault::endless_body}, "longer than", 7, 7},
                              {retry_after("120"), "HTTP 503", 120'000, 120'000},
                              {retry_after(date), "HTTP 503", 3'000'000, 3'600'000},
                              {retry_after("12 monkeys"), "HTTP 503", 7, 7},
                              {retry_after("99999999999999999999999"), "HTTP 503", 86'400'000, 86'400'000}};
  for (const Row& row : rows) {
    const Receiver partner(
        [&](const ReceivedRequest& request) { return request.index ? MockResponse{} : row.response; });
    const bool is_unresponsive = row.response.fault == MockResponse::Fault::no_response;
    // Retry-After pauses the partner, so each row uses a separate partner.
    const std::string name = "p" + std::to_string(&row - rows.data());
    put_partner(name,
                R"("retry":{"wait_ms":7},"timeout_ms":)" + std::string(is_unresponsive ? "1000" : "50000"),
                partner.url())
        .ok();
    const std::string id = deliver(name);
    BOOST_REQUIRE(wait_until([&] { return list_events(id).size() > 2; }));
    const Json failed = list_events(id).at(2);
    BOOST_TEST(contains(get_string(failed, "/message"), row.message));
    const Millis wait = get_integer(failed, "/wait_ms");
    BOOST_TEST((row.wait_ms_min <= wait && wait <= row.wait_ms_max), JsonBody(failed).text);
    if (wait == 7) wait_for_status(id, "DONE");
  }
}

BOOST_FIXTURE_TEST_CASE(each_resent_request_is_a_separate_attempt, DeliveryFixture) {
  receiver.set_handler([](const ReceivedRequest& request) {
    return MockResponse{.fault = request.index % 2 ? MockResponse::Fault::reset : MockResponse::Fault::none};
  });
  put_partner("p", R"("ordered":true,"retry":{"wait_ms":1})").ok();
  // Each delivery after the first gets a reset on the reused connection.
  const Strings ids = deliver_many("p", 3);
  wait_for_count("p", "DONE", 3);
  BOOST_TEST(get_bodies("p") == "0 1 1 2 2");
  BOOST_TEST(get_history(ids[1]) == "Created Attempted Failed Attempted Succeeded");
  BOOST_TEST(contains(get_string(list_events(ids[2]).at(2), "/message"), "reset"));
}

BOOST_FIXTURE_TEST_CASE(partner_test_passes_only_if_delivery_could_succeed, DeliveryFixture) {
  put_partner("p").ok();
  std::string passed;
  for (const int status : {200, 204, 301, 400, 401, 403, 404, 405, 500, 501, 503}) {
    receiver.set_handler([status](const ReceivedRequest&) { return MockResponse{status}; });
    if (post("/v1/partners/p/test").ok().at("ok").as_bool()) passed += std::to_string(status) + " ";
  }
  BOOST_TEST(passed == "200 204 404 405 501 ");
  BOOST_TEST(receiver.requests().back().method == "HEAD");
  BOOST_TEST(list_tasks().empty());
}

BOOST_FIXTURE_TEST_CASE(partner_set_keeps_omitted_settings, DeliveryFixture) {
  run_command({"partner", "add", "p", receiver.url(), "--retry", "webhook", "--breaker", "9", "--window",
               "@daily", "--zone", "Europe/Berlin", "--rate", "5/s"});
  const Json partner = parse_json(run_command(
      {"partner", "set", "p", "--retries", "4", "--probe", "1m", "--window-length", "1h", "--json"}));
  BOOST_TEST(get_integer(partner, "/retry/limit") == 4);
  BOOST_TEST(get_integer(partner, "/retry/wait_ms") == 5000);
  BOOST_TEST(get_integer(partner, "/rate/limit") == 5);
  BOOST_TEST(get_value(partner, "/breaker") == parse_json(R"({"failures":9,"probe_ms":60000})"));
  BOOST_TEST(get_value(partner, "/window") ==
             parse_json(R"({"cron":"@daily","zone":"Europe/Berlin","duration_ms":3600000})"));
}

BOOST_FIXTURE_TEST_CASE(credentials_are_sent_to_partner_and_never_exposed, DeliveryFixture) {
  std::atomic<int> tokens = 0;
  receiver.set_handler([&](const ReceivedRequest& request) {
    if (request.target == "/token") {
      return MockResponse{
          200, R"({"expires_in":3600,"access_token":"covert-token-)" + std::to_string(++tokens) + "\"}"};
    }
    const bool expired = request.body == "second" && tokens == 1;
    return MockResponse{expired ? 401 : 200,
                        "you sent " + request.header("authorization") + request.header("x-key")};
  });
  std::string exposed_text =
      run_command({"partner", "add", "basic", receiver.url("/basic"), "--user", "us", "--password",
                   "covert-password", "--header", "X-Key: covert-key", "--secret", old_secret, "--json"});
  exposed_text +=
      run_command({"partner", "add", "oauth", receiver.url("/oauth"), "--token-url", receiver.url("/token"),
                   "--client-id", "us", "--client-secret", "covert-client", "--scope", "a b", "--json"});
  // A PUT keeps the credentials that it omits.
  exposed_text += put_partner("basic").text;
  restart();
  wait_for_status(deliver("basic"), "DONE");
  for (const char* content : {"first", "second"}) wait_for_status(deliver("oauth", content), "DONE");

  std::string sent;
  for (const ReceivedRequest& request : receiver.requests()) {
    sent += request.body + " " + request.header("authorization") + request.header("x-key") + "\n";
  }
  const std::string grant = "grant_type=client_credentials&scope=a%20b Basic dXM6Y292ZXJ0LWNsaWVudA==\n";
  BOOST_TEST(sent == "hello Basic dXM6Y292ZXJ0LXBhc3N3b3Jkcovert-key\n" + grant +
                         "first Bearer covert-token-1\n" + "second Bearer covert-token-1\n" + grant +
                         "second Bearer covert-token-2\n");

  exposed_text += put_partner("basic", R"("headers":{"X-Key":"covert\n"})").text;
  for (const char* path : {"/v1/partners", "/v1/tasks", "/v1/audit", "/metrics"})
    exposed_text += get(path).text;
  for (const Json& task : list_tasks()) exposed_text += get("/v1/documents/" + get_string(task, "/id")).text;
  BOOST_TEST(contains(exposed_text, "you sent Basic [hidden][hidden]"));
  stop();
  for (const auto& file : std::filesystem::recursive_directory_iterator(data_directory())) {
    if (file.is_regular_file()) exposed_text += read_file(file);
  }
  for (const char* topic : {".journal", ".tasks.default"}) {
    if (!options.kafka) break;
    const ProcessResult records = run_process(
        {{"kcat", "-Cqe", "-b", get_test_brokers(), "-t", options.topic_prefix + topic, "-f", "%h%s"}});
    BOOST_TEST(contains(records.out, "oauth"));
    exposed_text += records.out;
  }
  exposed_text += read_log();
  for (const char* credential : {"covert", "Y292ZXJ0", "old-signing-key", "b2xkLXNpZ25pbmc"}) {
    BOOST_TEST(!exposed_text.contains(credential), credential << " has leaked");
  }

  options.environment["WAYBILL_SECRET"] = "another-secret-0123456789abcdef0123456789";
  if (options.kafka) return;
  start();
  wait_for_status(deliver("basic"), "HELD");
  BOOST_TEST(contains(get("/v1/partners/basic").text, "another WAYBILL_SECRET"));
}

BOOST_FIXTURE_TEST_CASE(rejected_oauth_client_fails_attempt_with_cause, DeliveryFixture) {
  receiver.set_handler([](const ReceivedRequest&) {
    return MockResponse{401, R"({"error":"invalid_client","got":"covert"})"};
  });
  run_command({"partner", "add", "p", receiver.url("/p"), "--token-url", receiver.url("/token"),
               "--client-id", "us", "--client-secret", "covert"});
  BOOST_TEST(deliver_expecting_failure("p") == "no OAuth token: token_url answered HTTP 401 invalid_client");
  BOOST_TEST(get_bodies("p").empty());
}

BOOST_FIXTURE_TEST_CASE(invalid_partner_settings_are_rejected, DeliveryFixture) {
  const std::string sftp = "sftp://127.0.0.1/in";
  for (const auto& [fields, partner_url, cause] : std::vector<std::array<std::string, 3>>{
           {"", "file:///etc/hostname", "url"},
           {"", "http://us:pw@127.0.0.1/", "set them in auth"},
           {R"("rate":{"limit":0,"per_ms":1})", "", "rate.limit"},
           {R"("concurrency":0)", "", "concurrency"},
           {R"("queue":"nightly")", "", "queue nightly does not exist"},
           {R"("window":{"cron":"61 * * * *"})", "", "window.cron"},
           {R"("secret":"whsec_!")", "", "secret"},
           {R"("headers":{"A":"b\r\nC: d"})", "", "control characters"},
           {R"("headers":{"webhook-id":"a"})", "", "is set by waybill"},
           {R"("tls":{"ca":"ca.pem"})", "https://127.0.0.1/", "not a file's name"},
           {R"("file_name":"../{document}")", sftp, "file_name"},
           {R"("file_name":"{nonsense}")", sftp, "placeholders"},
           {R"("file_name":"a{task")", sftp, "placeholders"},
           {R"("host_key":"SHA256:abc")", sftp, "ssh-keyscan"}}) {
    const HttpReply reply = put_partner("p", fields, partner_url);
    BOOST_TEST((reply.status == 400 && contains(reply.text, cause)),
               fields << partner_url << ": " << reply.text);
  }
  BOOST_TEST(get("/v1/partners/p").status == 404);
}

BOOST_FIXTURE_TEST_CASE(document_is_delivered_to_several_partners_and_has_history, DeliveryFixture) {
  receiver.set_handler(
      [](const ReceivedRequest& request) { return MockResponse{request.target == "/b" ? 400 : 200}; });
  BOOST_TEST(
      contains(run_command({"partner", "add", "a", receiver.url("/a"), "--retry", "fa"}), "1s, 3s, 9s"));
  run_command({"partner", "add", "b", receiver.url("/b"), "--retries", "0"});
  run_command({"partner", "hold", "b"});
  const std::string bytes("PO\0\xff\r\n", 6), file = directory.write("order.xml", bytes),
                                              path = "/v1/documents/PO%2F1";
  const Strings arguments{"deliver", "a",     file, "--also",      "b",     "--id",
                          "PO/1",    "--key", "k",  "--attribute", "shop=7"};
  const std::string ids = run_command(arguments), first = ids.substr(0, ids.find('\n'));
  BOOST_TEST(run_command(arguments) == ids);
  BOOST_TEST(get_string(wait_for_status(first, "DONE"), "/document/status") == "PENDING");
  BOOST_TEST(receiver.requests().at(0).header("content-type") == "application/xml");

  run_command({"partner", "release", "b"});
  wait_for_count("b", "FAILED", 1);
  const Json document = get(path).ok();
  BOOST_TEST(get_string(document, "/status") == "FAILED");
  BOOST_TEST(get_value(document, "/attributes") == parse_json(R"({"file":"order.xml","shop":"7"})"));
  BOOST_TEST(document.at("course").as_array().size() == 8U);
  BOOST_TEST(get(path + "/content").text == bytes);
  BOOST_TEST(get_bodies("a") + get_bodies("b") == bytes + bytes);

  receiver.set_handler({});
  post("/v1/tasks/" + get_string(document, "/tasks/1/id") + "/restart").ok();
  BOOST_REQUIRE(wait_until([&] { return get_string(get(path).ok(), "/status") == "DONE"; }));
  BOOST_TEST(post("/v1/partners/a/documents?id=PO%2F1", "other bytes").status == 409);
  BOOST_TEST(post("/v1/partners/a/documents?id=..", "out of reach").status == 400);
  BOOST_TEST(get("/v1/documents/PO-2").status == 404);
  BOOST_TEST(contains(run_cli({"deliver", "a", file, file + ".missing"}).err, "cannot read"));
  BOOST_TEST(list_tasks().size() == 2U);
  BOOST_TEST(
      get("/v1/documents/" + run_command({"deliver", "a", "-"}, "") + "/content").header("content-length") ==
      "0");
  wait_for_count("a", "DONE", 2);
}

BOOST_FIXTURE_TEST_CASE(deliver_shows_progress_only_on_terminal, DeliveryFixture) {
  put_partner("p").ok();
  ProcessOptions process_options =
      make_cli_options({"deliver", "p", directory.write("a", "1"), directory.write("b", "2")});
  process_options.environment["TERM"] = "xterm";
  BOOST_TEST(run_process(process_options).err.empty());
  process_options.command.insert(process_options.command.begin(),
                                 {"python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"});
  BOOST_TEST(contains(run_process(process_options).out, "% 2 of 2: "));
}

BOOST_FIXTURE_TEST_CASE(large_document_is_streamed_with_bounded_memory, DeliveryFixture) {
  // Random data defeats compression, and no chunk size divides the block size.
  std::string block(1'000'003, '\0'), bytes;
  std::ranges::generate(block, std::minstd_rand());
  while (bytes.size() < 256 << 20) bytes += block;
  const std::string file = directory.write("large", bytes), copy = directory.path() / "copy";
  std::atomic<bool> is_complete = false;
  const Receiver large(
      [&](const ReceivedRequest& request) { return is_complete = request.body == bytes, MockResponse{}; });
  put_partner("large", R"("timeout_ms":120000,"secret":")" + new_secret + '"', large.url()).ok();
  put_partner("small").ok();
  wait_for_status(deliver("small"), "DONE");
  const auto before = process().get_peak_memory_mib();

  Process sender(make_cli_options({"deliver", "large", file, "--id", "large", "--wait"}));
  int concurrent_count = 0;
  for (; sender.is_running(); ++concurrent_count, sleep_ms(50)) wait_for_status(deliver("small"), "DONE");
  BOOST_TEST(sender.wait().exit_code == 0, sender.read_stderr());
  BOOST_TEST(concurrent_count > 1);
  BOOST_TEST(is_complete);
  run_process(
      {{"curl", "-so", copy, "-H", "Authorization: Bearer " + token, url + "/v1/documents/large/content"}});
  BOOST_TEST(run_process({{"cmp", file, copy}}).exit_code == 0);
  if (before) BOOST_TEST(process().get_peak_memory_mib().value() - *before < 64U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
