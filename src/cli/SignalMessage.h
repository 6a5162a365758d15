#pragma once

#include <string>

namespace glassine {

/// Writes a text to stderr if a signal ends the process while this object lives. The signal then
/// goes on to its previous handler. Only one such object may exist at a time.
class SignalMessage {
public:
  SignalMessage();
  ~SignalMessage();
  SignalMessage(const SignalMessage &) = delete;
  SignalMessage &operator=(const SignalMessage &) = delete;

  void set(std::string message);

private:
  std::string text;
};

} // namespace glassine
