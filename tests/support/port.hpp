// A loopback port for a server that a test starts.
#pragma once

namespace waybill::test {

/// Bound but not listening, so no other test is assigned the port. A server that sets SO_REUSEADDR can bind
/// it repeatedly.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ~ReservedPort();

  int number() const { return number_; }

 private:
  int socket_;
  int number_;
};

}  // namespace waybill::test
