#include "tests/cluster/programs.hpp"

#include <absl/strings/str_split.h>

namespace waybill::test {

std::string run_checked(const Strings& command) {
  const ProcessResult result = run_process({command});
  if (result.exit_code) throw std::runtime_error(command.front() + " failed: " + result.err);
  return result.out;
}

Strings read_topic(const std::string& brokers, const std::string& topic, const std::string& format) {
  const ProcessResult kcat = run_process(
      {{"kcat", "-Ceq", "-b", brokers, "-t", topic, "-f", format + "\n", "-X", "fetch.wait.max.ms=10"}});
  return absl::StrSplit(kcat.out, '\n', absl::SkipEmpty());
}

std::string verify_node(const Server& node, const std::string& brokers) {
  return run_checked({get_waybill_path(), "verify", "--data", node.data_directory(), "--kafka", brokers,
                      "--topic-prefix", node.options.topic_prefix});
}

void make_certificate(const TempDirectory& directory) {
  run_checked({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
               "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
               directory.path() / "key.pem", "-out", directory.path() / "certificate.pem"});
}

DedicatedBroker::DedicatedBroker(const std::string& properties, Strings wrapper) {
  // Detect a crashed broker sooner than by default, and tune the JVM for a short run.
  const std::string short_timeouts = "broker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=500\n";
  wrapper.insert(wrapper.end(), {"tools/kafka", "run"});
  process_options_ = {wrapper,
                      {{"WAYBILL_KAFKA_STATE", state_.path()},
                       {"WAYBILL_KAFKA_PROPERTIES", short_timeouts + properties},
                       {"JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"}}};
  launch();
}

void DedicatedBroker::launch() { process_.emplace(process_options_); }

void DedicatedBroker::wait_until_ready() {
  const auto started = [&] { return process_->read_stderr().contains("Kafka Server started"); };
  if (wait_until([&] { return !process_->is_running() || started(); }, 4 * default_timeout_ms) && started())
    return;
  throw std::runtime_error("a broker did not start:\n" + process_->read_stderr());
}

}  // namespace waybill::test
