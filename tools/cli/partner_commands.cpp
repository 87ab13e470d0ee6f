#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/dispatch_options.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/partner_options.hpp"
#include "tools/cli/subscription_options.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::cli {
namespace {

std::string make_partner_path(const Arguments& arguments) {
  return "/v1/partners/" + client::escape_path_segment(arguments.get_string("NAME"));
}

/// Such as "3 retries, after 1s, 3s, 9s: a delivery that keeps failing is FAILED after 13s".
std::string format_retry_summary(const Retry& retry, bool has_breaker) {
  if (retry.limit == 0)
    return fmt::format("No retries: a delivery is FAILED by its first {}.",
                       has_breaker ? "rejection" : "failure");
  constexpr std::uint32_t shown_max = 6, added_max = 100'000;
  std::string waits;
  double total = 0;
  for (std::uint32_t number = 1; number <= std::min(retry.limit, added_max); ++number) {
    const Millis wait = compute_retry_wait(retry, number);
    total += static_cast<double>(wait) * (number == added_max ? retry.limit - added_max + 1 : 1);
    if (number <= shown_max) waits += (waits.empty() ? "" : ", ") + format_duration(wait);
  }
  if (retry.limit > shown_max) waits += " … " + format_duration(compute_retry_wait(retry, retry.limit));
  return fmt::format("{} {}, after {}: a delivery that {} is FAILED after {}{} of waiting.", retry.limit,
                     retry.limit == 1 ? "retry" : "retries", waits,
                     has_breaker ? "the partner keeps rejecting" : "keeps failing",
                     retry.jitter > 0 ? "at most " : "",
                     format_duration(static_cast<Millis>(std::min<double>(total, timestamp_max))));
}

std::string format_partner_body(const PartnerFields& fields) {
  std::string body;
  JsonWriter json(body);
  json.begin_object();
  for (const auto& [name, value] : fields) json.key(name).raw(value);
  json.end_object();
  return body;
}

int print_saved_partner(const Arguments& arguments, const json::SharedValue& partner) {
  if (arguments.is_json_output()) return print_json(partner), 0;
  print_line(fmt::format("Saved the partner {}.", partner["name"].get_text()));
  if (const json::SharedValue poll = partner["poll"]; !poll.is_null()) {
    print_line(fmt::format("Its directory {} is polled every {}; to see a failure, run waybill partner list.",
                           poll[partner["url"].is_null() ? "url" : "directory"].get_text(),
                           format_duration(poll["interval_ms"].get_integer())));
  }
  if (partner["url"].is_null())
    return print_line("It has no delivery URL, so waybill only receives documents from it."), 0;
  const json::SharedValue retry = partner["retry"];
  const bool has_breaker = !partner["breaker"].is_null();
  if (!partner["queue"].is_null()) {
    print_line(fmt::format("Each drain of the queue {} makes one attempt; a delivery is FAILED after {}{}.",
                           partner["queue"].get_text(), retry["limit"].get_integer(Retry{}.limit) + 1,
                           has_breaker ? " rejected attempts" : ""));
  } else {
    print_line(format_retry_summary(
        retry.is_null() ? Retry{} : api::read_retry(json::Document(retry.get_raw_json()).root()),
        has_breaker));
  }
  if (has_breaker)
    print_line("An outage uses no retries: the breaker holds the partner until it responds again.");
  return 0;
}

int add_partner(const Arguments& arguments, client::ApiClient& api) {
  const std::string body = format_partner_body(parse_partner_fields(arguments));
  return print_saved_partner(arguments, api.put(make_partner_path(arguments), body));
}

PartnerFields add_stored_settings(PartnerFields fields, const json::SharedValue& before) {
  for (const char* field : {"url", "retry", "rate", "concurrency", "ordered", "queue", "timeout_ms", "window",
                            "breaker", "host_key", "file_name", "upload", "as2", "poll", "acknowledgement"}) {
    const auto [entry, is_inserted] = fields.emplace(field, before[field].get_raw_json());
    if (!is_inserted) entry->second = merge_setting(before[field], json::SharedValue(entry->second));
  }
  // With allowed types, the server keeps them, including a choice that the partner makes meanwhile.
  if (before["allowed_types"].get_items().empty())
    fields.emplace("subscriptions", before["subscriptions"].get_raw_json());
  return fields;
}

int edit_partner(const Arguments& arguments, client::ApiClient& api) {
  PartnerFields fields = parse_partner_fields(arguments);
  for (std::string field : arguments.get_all("--unset")) {
    absl::AsciiStrToLower(&field);
    std::ranges::replace(field, '-', '_');
    fields[field == "timeout" ? "timeout_ms" : field] = "null";
  }
  if (fields.empty()) throw UsageError("give a setting to change; see waybill partner set --help");
  const json::SharedValue partner =
      api.update(make_partner_path(arguments), [&](const json::SharedValue& before) {
        if (before.is_null())
          throw make_not_found(fmt::format("there is no partner \"{}\"", arguments.get_string("NAME")));
        return format_partner_body(add_stored_settings(fields, before));
      });
  const int exit_code = print_saved_partner(arguments, partner);
  // The server does not return the type of the stored auth, so this cannot tell whether it had a key.
  if (absl::StartsWithIgnoreCase(partner["url"].get_text(), "sftp:") && arguments.has("--password") &&
      !arguments.has("--ssh-key")) {
    print_error(
        "auth was replaced as a whole, and now has no SSH key; if the partner needs one, repeat the command "
        "with --ssh-key");
  }
  return exit_code;
}

void print_partner_table(const std::vector<json::SharedValue>& partners) {
  std::vector<Row> rows;
  for (const json::SharedValue& partner : partners) {
    const std::string domain = partner["domain"].get_text();
    const bool has_poll_error = !partner["poll_error"].is_null();
    rows.push_back(
        {partner["name"].get_text(), domain == "default" ? "" : domain,
         partner["held"].is_true() ? "HELD"
         : has_poll_error          ? "POLL FAILING"
                                   : "active",
         partner["url"].get_text(), format_rate(partner["rate"]), partner["queue"].get_text(),
         format_subscriptions(partner["subscriptions"]), partner["hold_until"].get_text(),
         (partner["held"].is_true() ? partner["hold_reason"] : partner["poll_error"]["message"]).get_text()});
  }
  print_table({"NAME", "DOMAIN", "STATE", "URL", "RATE", "QUEUE", "SUBSCRIPTIONS", "HELD UNTIL", "REASON"},
              rows);
}

int list_partners(const Arguments& arguments, client::ApiClient& api) {
  client::Query query;
  if (arguments.has("--held")) query.emplace_back("held", "true");
  const auto partners = api.list("/v1/partners", "partners", query);
  arguments.is_json_output() || partners.empty() ? print_list(arguments, "partners", partners, {})
                                                 : print_partner_table(partners);
  return 0;
}

int post_partner_action(const Arguments& arguments, client::ApiClient& api, const char* action,
                        std::string body) {
  const json::SharedValue partner =
      api.post(make_partner_path(arguments) + action, std::move(body), client::RetrySafety::safe);
  arguments.is_json_output() ? print_json(partner) : print_partner_table({partner});
  return 0;
}

int hold_partner(const Arguments& arguments, client::ApiClient& api) {
  return post_partner_action(arguments, api, "/hold", make_hold_body(arguments));
}

int test_partner(const Arguments& arguments, client::ApiClient& api) {
  const json::SharedValue result =
      api.post(make_partner_path(arguments) + "/test", "{}", client::RetrySafety::safe);
  const bool ok = result["ok"].is_true();
  const std::string text =
      fmt::format("{} {} after {}: {}", arguments.get_string("NAME"), ok ? "answered" : "failed",
                  format_duration(result["time_ms"].get_integer()), result["message"].get_text());
  arguments.is_json_output() ? print_json(result) : ok ? print_line(text) : print_error(text);
  return ok ? 0 : 1;
}

const Registration partner_commands(Section::deliveries, [](Command& program) {
  Command& partner = program.add_subcommand("partner", "Manage the partners that documents are delivered to");
  const auto add_named_command = [&](std::string name, std::string summary) -> Command& {
    return partner.add_subcommand(std::move(name), std::move(summary)).add_argument("NAME", "The partner");
  };
  declare_partner_options(
      add_named_command("add", "Add a partner or replace its settings, and print its retry schedule")
          .add_argument("URL", "http, https, ftp, ftps or sftp; omit it if the partner only sends documents",
                        Cardinality::optional))
      .add_example(
          "waybill partner add acme https://edi.example.com/in --secret @acme.secret --retry webhook")
      .add_example(
          "waybill partner add bank sftp://sftp.example.com/in --user us --ssh-key key --host-key @bank.pub")
      .set_client_action(add_partner);
  declare_partner_options(
      add_named_command(
          "set", "Change some settings. Each of auth, TLS, --header and --secret is replaced as a whole")
          .add_option("--url", "URL", "The URL to deliver to"))
      .add_option("--unset", "SETTING", "Reset a setting, such as rate, queue, subscriptions, secret or auth",
                  Cardinality::any)
      .add_example("waybill partner set acme --rate 10/s --unset queue")
      .add_example("waybill partner set acme --subscribe 'order.* region=eu' --subscribe invoice.paid")
      .set_client_action(edit_partner);
  partner.add_subcommand("list", "List the partners")
      .add_flag("--held", "Only held partners")
      .add_example("waybill partner list --held")
      .set_client_action(list_partners);
  add_named_command("show", "Show a partner's settings, without its credentials")
      .add_example("waybill partner show acme")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return print_object(arguments, api.get(make_partner_path(arguments))), 0;
      });
  add_named_command("test", "Connect and log in, without delivering anything")
      .add_example("waybill partner test acme")
      .set_client_action(test_partner);
  declare_hold_options(add_named_command("hold", "Start no new deliveries; running ones finish"))
      .add_example("waybill partner hold acme --for 2h --reason 'their upgrade'")
      .set_client_action(hold_partner);
  add_named_command("release", "End a hold")
      .add_example("waybill partner release acme")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return post_partner_action(arguments, api, "/release", "{}");
      });
  add_named_command("delete", "Delete a partner that has no unfinished tasks")
      .add_example("waybill partner delete acme")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        api.remove(make_partner_path(arguments));
        return print_deleted(arguments, "partner"), 0;
      });
});

}  // namespace
}  // namespace waybill::cli
