// Stores an array of plain values as a BLOB.
#pragma once

#include "events/support/database.hpp"

namespace waybill {

/// The result points into `array`.
template <class Array>
Bytes encode_array(const Array& array) {
  return {{reinterpret_cast<const char*>(array.data()), array.size() * sizeof(typename Array::value_type)}};
}

template <class Array>
Array decode_array(std::string_view bytes) {
  Array array(bytes.size() / sizeof(typename Array::value_type));
  bytes.copy(reinterpret_cast<char*>(array.data()), encode_array(array).bytes.size());
  return array;
}

}  // namespace waybill
