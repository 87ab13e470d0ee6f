#include "events/support/random.hpp"

#include <stdexcept>

#include <openssl/rand.h>

namespace waybill {

std::string generate_random_bytes(std::size_t count) {
  std::string bytes(count, 0);
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1)
    throw std::runtime_error("OpenSSL could not generate random bytes");
  return bytes;
}

}  // namespace waybill
