#pragma once

#include "support/Error.h"
#include "tensor/Print.h"

#include <gmock/gmock.h>

namespace glassine {

#define EXPECT_REFUSED(statement, cause)                                                           \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<Error>(testing::HasSubstr(cause)))

/// A tensor's type and elements on one line: "int64[2] 1 2".
inline std::string show(const Tensor &tensor) {
  std::string text = tensor.describeType();
  for (int64_t index = 0; index < tensor.size(); ++index)
    text += " " + formatElement(tensor, index);
  return text;
}

} // namespace glassine
