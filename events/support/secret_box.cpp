#include "events/support/secret_box.hpp"

#include <memory>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "events/support/random.hpp"

namespace waybill {
namespace {

constexpr int box_nonce_bytes = 12;
constexpr int box_tag_bytes = 16;

const unsigned char* as_octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// Encrypts `input` to `output` and writes the tag, or decrypts it and checks the tag.
bool run_gcm(bool encrypt, const Sha256& key, const unsigned char* nonce, std::string_view context,
             std::string_view input, unsigned char* output, unsigned char* tag) {
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(),
                                                                         EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const state = owner.get();
  int written = 0;
  return EVP_CipherInit_ex2(state, cipher, key.data(), nonce, encrypt, nullptr) &&
         EVP_CipherUpdate(state, nullptr, &written, as_octets(context), static_cast<int>(context.size())) &&
         EVP_CipherUpdate(state, output, &written, as_octets(input), static_cast<int>(input.size())) &&
         (encrypt || EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_TAG, box_tag_bytes, tag)) &&
         EVP_CipherFinal_ex(state, output + input.size(), &written) &&
         (!encrypt || EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_GET_TAG, box_tag_bytes, tag));
}

}  // namespace

SecretBox::SecretBox(std::string_view secret, std::string_view purpose) {
  if (!HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), as_octets(purpose), purpose.size(),
            key_.data(), nullptr)) {
    throw std::runtime_error("OpenSSL could not derive a key from the secret");
  }
}

std::string SecretBox::seal(std::string_view plain, std::string_view context) const {
  std::string box = generate_random_bytes(box_nonce_bytes);
  box.resize(box_nonce_bytes + plain.size() + box_tag_bytes);
  auto* const nonce = reinterpret_cast<unsigned char*>(box.data());
  auto* const body = nonce + box_nonce_bytes;
  if (!run_gcm(true, key_, nonce, context, plain, body, body + plain.size())) {
    throw std::runtime_error("OpenSSL could not encrypt");
  }
  return box;
}

std::optional<std::string> SecretBox::open(std::string_view box, std::string_view context) const {
  if (box.size() < box_nonce_bytes + box_tag_bytes) return std::nullopt;
  std::string plain(box.size() - box_nonce_bytes - box_tag_bytes, '\0');
  std::string tag(box.substr(box.size() - box_tag_bytes));
  if (!run_gcm(false, key_, as_octets(box), context, box.substr(box_nonce_bytes, plain.size()),
               reinterpret_cast<unsigned char*>(plain.data()),
               reinterpret_cast<unsigned char*>(tag.data()))) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace waybill
