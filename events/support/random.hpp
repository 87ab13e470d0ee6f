// Cryptographically secure random bytes.
#pragma once

#include <string>

namespace waybill {

std::string generate_random_bytes(std::size_t count);

}  // namespace waybill
