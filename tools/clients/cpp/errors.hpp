// Translates internal exceptions to the public waybill::Error.
#pragma once

#include "events/support/request_error.hpp"
#include "tools/clients/cpp/core/api_client.hpp"
#include "tools/server/http/status.hpp"
#include "waybill/tasks.hpp"

namespace waybill {

template <class Work>
auto translate_errors(const Work& work) {
  try {
    return work();
  } catch (const RequestError& request_error) {
    throw Error(http::get_status(request_error.kind), request_error.code, request_error.what());
  } catch (const client::UnreachableError& error) {
    throw Error(0, "unreachable", error.what());
  }
}

}  // namespace waybill
