#include "actors/executors/http/http_partner.hpp"
#include "events/support/assert.hpp"

namespace waybill::delivery {

HttpPartner::HttpPartner(const Assignment& first, HttpThreadState& thread)
    : thread_(thread), endpoint_(first, thread.transport_context.vault) {
  const std::string& auth_type = endpoint_.credentials.auth.get("type");
  if (auth_type == "ssh_key")
    throw std::runtime_error("the partner's auth is an SSH key, which HTTP cannot use");
  if (auth_type != "oauth2") return;
  tokens_.emplace(endpoint_, thread.transport_context.addresses, thread.multi, thread.handshakes,
                  [this](const std::string& failure) { on_token_fetched(failure); });
}

template <class Step>
void HttpPartner::run_step(Delivery& delivery, Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    delivery.connection.reset();
    finish(delivery, make_report(delivery.assignment.attempt, schema::ReportStatus::fail, error.what()));
  }
}

void HttpPartner::start(Assignment assignment) {
  if (free_deliveries_.empty()) {
    Delivery& new_delivery =
        *free_deliveries_.emplace_back(std::make_unique<Delivery>(endpoint_, request_template_));
    new_delivery.on_reply = [this, &new_delivery](const auto&... outcome) {
      handle_reply(new_delivery, outcome...);
    };
    new_delivery.waiter.on_acquired = [this, &new_delivery](std::unique_ptr<HttpConnection> connection) {
      new_delivery.connection = std::move(connection);
      run_step(new_delivery, [&] { send(new_delivery); });
    };
  }
  Delivery& delivery = *free_deliveries_.back();
  // Ignores a duplicate assignment of a running attempt.
  if (!active_.try_emplace(get_attempt_key(assignment.attempt), std::move(free_deliveries_.back())).second) {
    return;
  }
  free_deliveries_.pop_back();
  delivery.assignment = std::move(assignment);
  delivery.start_time = system_clock().steady();
  run_step(delivery, [&] {
    delivery.post.begin(delivery.assignment.attempt, thread_.frames);
    sign(delivery);
  });
}

void HttpPartner::sign_next_chunk() {
  Delivery& delivery = *signing_.front();
  signing_.pop_front();
  run_step(delivery, [&] { sign(delivery); });
}

void HttpPartner::sign(Delivery& delivery) {
  if (!delivery.post.sign_chunk()) {
    signing_.push_back(&delivery);
  } else if (tokens_ && !tokens_->has_valid_token()) {
    tokens_->fetch();
    awaiting_token_.push_back(&delivery);
  } else {
    acquire_connection(delivery, /*is_token_cached=*/tokens_.has_value());
  }
}

void HttpPartner::on_token_fetched(const std::string& failure) {
  for (Delivery* delivery : std::exchange(awaiting_token_, {})) {
    if (failure.empty()) {
      acquire_connection(*delivery, /*is_token_cached=*/false);
      continue;
    }
    schema::ReportT report = make_report(delivery->assignment.attempt, schema::ReportStatus::fail, failure);
    report.cause = classify_failure({.error = ExchangeError::no_token});
    finish(*delivery, std::move(report));
  }
}

void HttpPartner::acquire_connection(Delivery& delivery, bool is_token_cached) {
  delivery.is_token_cached = is_token_cached;
  // A wait in the handshake queue depends on this node's load, so it must not count toward the timeout.
  const Millis timeout_start_time =
      tokens_ ? std::max(delivery.start_time, tokens_->get_request_time()) : delivery.start_time;
  delivery.timeout_ms = get_timeout_ms(delivery.assignment) - (system_clock().steady() - timeout_start_time);
  delivery.waiter.needs_new_connection = delivery.assignment.attempt.needs_new_session;
  pool_->acquire(delivery.waiter);
}

void HttpPartner::send(Delivery& delivery) {
  static const std::string no_token;
  const HttpRequest request =
      delivery.post.build_request(tokens_ ? tokens_->token() : no_token, delivery.is_token_cached);
  if (!delivery.connection) {
    delivery.connection =
        std::make_unique<HttpConnection>(endpoint_, thread_.transport_context, thread_.multi,
                                         thread_.idle_connections, pool_->get_server_state());
  }
  delivery.connection->send(request, delivery.timeout_ms, delivery.on_reply);
}

void HttpPartner::handle_reply(Delivery& delivery, const HttpReply& reply, const std::string& failure) {
  const ExchangeError error = delivery.connection->get_error();
  // A partner that restarts loses its connections and its tokens together, and there is only one free repeat.
  if (tokens_ && (reply.status == 401 || error == ExchangeError::stale_connection))
    tokens_->invalidate_token(delivery.post.bearer_token());
  schema::ReportT report = delivery.post.build_report(reply, failure, error);
  if (delivery.connection->has_sent_request()) report.evidence = delivery.post.build_evidence(reply);
  finish(delivery, std::move(report));
}

void HttpPartner::stop(TaskId task, std::uint64_t token, StopReason reason) {
  const auto found = active_.find({task, token});
  if (found == active_.end()) return;
  Delivery& delivery = *found->second;
  std::erase(signing_, &delivery);
  std::erase(awaiting_token_, &delivery);
  delivery.waiter.unlink();
  schema::ReportT report = make_stopped_report(delivery.assignment.attempt, reason);
  if (delivery.connection && delivery.connection->has_sent_request())
    report.evidence = delivery.post.build_evidence({});
  delivery.connection.reset();
  finish(delivery, std::move(report));
}

void HttpPartner::finish(Delivery& delivery, schema::ReportT report) {
  report.transport_time_ms = system_clock().steady() - delivery.start_time;
  if (delivery.connection) pool_->release(std::move(delivery.connection));
  delivery.post.end();
  delivery.assignment = {};
  auto entry = active_.extract({report.task, report.token});
  WAYBILL_ASSERT(!entry.empty(), "a delivery finished twice");
  free_deliveries_.push_back(std::move(entry.mapped()));
  thread_.reports.push_back(std::move(report));
}

bool HttpPartner::release_idle_resources() {
  if (!active_.empty()) return false;
  free_deliveries_.clear();
  return endpoint_.settings.use_count() == 1;
}

}  // namespace waybill::delivery
