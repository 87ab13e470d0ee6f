#include "tests/support/api.hpp"

namespace waybill::test {
namespace {

std::vector<Json> get_array(const Json& value, const char* member) {
  const boost::json::array& items = value.at(member).as_array();
  return {items.begin(), items.end()};
}

boost::json::object merge_fields(boost::json::object object, const boost::json::object& fields) {
  for (const auto& field : fields) object[field.key()] = field.value();
  return object;
}

std::vector<Json> claim_attempts(const Api& api, const std::string& service,
                                 const boost::json::object& fields) {
  const boost::json::object claim{{"worker", "test-worker"}, {"services", boost::json::array{service}}};
  return get_array(api.post("/v1/claims", merge_fields(claim, fields)).ok(), "attempts");
}

}  // namespace

Api Api::create_user(const std::string& name, const std::string& domain, const std::string& role) const {
  put("/v1/domains/" + domain).ok();
  const std::string roles = R"({"roles":{")" + domain + R"(":")" + role + "\"}}";
  return with_token(get_string(put("/v1/users/" + name, roles).ok(), "/token"));
}

HttpReply Api::send(HttpRequest request) const {
  request.url.insert(0, url);
  if (!token.empty()) request.headers.emplace("Authorization", "Bearer " + token);
  if (!request.headers.contains("content-type")) request.headers.emplace("Content-Type", "application/json");
  return fetch(request);
}

std::string Api::submit(const JsonBody& task) const {
  return get_string(post("/v1/tasks", task).ok(), "/id");
}

Json Api::get_task(const std::string& id) const { return get("/v1/tasks/" + id).ok(); }

Json Api::wait_for_status(const std::string& id, const std::string& status) const {
  Json last_task;
  if (wait_until([&] { return get_string(last_task = get_task(id), "/status") == status; })) return last_task;
  throw std::runtime_error("timed out waiting for task status " + status + ": " + JsonBody(last_task).text +
                           " after " + get_history(id));
}

std::vector<Json> Api::list_tasks(const std::string& filter) const {
  const std::string path = "/v1/tasks?limit=1000" + (filter.empty() ? "" : "&" + filter);
  std::vector<Json> all_tasks;
  for (Json page = get(path).ok();; page = get(path + "&cursor=" + get_string(page, "/next")).ok()) {
    for (Json& task : page.at("tasks").as_array()) all_tasks.push_back(std::move(task));
    if (get_value(page, "/next").is_null()) return all_tasks;
  }
}

std::vector<Json> Api::list_events(const std::string& id) const {
  return get_array(get("/v1/tasks/" + id + "/events").ok(), "events");
}

std::string Api::get_history(const std::string& id) const {
  std::string types;
  for (const Json& event : list_events(id)) types += (types.empty() ? "" : " ") + get_string(event, "/type");
  return types;
}

Json Api::claim(const std::string& service, const boost::json::object& fields) const {
  const auto attempts =
      claim_attempts(*this, service, merge_fields({{"wait_ms", default_timeout_ms - 5'000}}, fields));
  if (attempts.empty()) throw std::runtime_error("timed out claiming a task of service " + service);
  return attempts.front();
}

std::vector<Json> Api::claim_available(const std::string& service) const {
  return claim_attempts(*this, service, {{"max", 1000}});
}

Json Api::report(const Json& attempt, const std::string& status, const boost::json::object& fields) const {
  const boost::json::object report{
      {"task", attempt.at("task")}, {"token", attempt.at("token")}, {"status", status}};
  boost::json::object body;
  body["reports"].emplace_array().emplace_back(merge_fields(report, fields));
  return get_value(post("/v1/reports", body).ok(), "/results/0");
}

ProcessOptions Api::make_cli_options(Strings arguments, std::string input) const {
  arguments.insert(arguments.begin(), get_waybill_path());
  return {std::move(arguments), {{"WAYBILL_URL", url}, {"WAYBILL_TOKEN", token}}, {}, std::move(input)};
}

}  // namespace waybill::test
