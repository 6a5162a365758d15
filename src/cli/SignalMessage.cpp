#include "cli/SignalMessage.h"

#include <atomic>
#include <csignal>
#include <tuple>
#include <unistd.h>

namespace glassine {
namespace {

constexpr int fatalSignals[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE,  SIGABRT,
                                SIGTRAP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};

// A handler can be reached only through globals.
struct sigaction earlier[NSIG];
std::atomic<const std::string *> current;

void writeMessage(int signal) {
  if (const std::string *text = current.exchange(nullptr))
    std::ignore = write(STDERR_FILENO, text->data(), text->size());
  sigaction(signal, &earlier[signal], nullptr);
  raise(signal);
}

} // namespace

SignalMessage::SignalMessage() {
  struct sigaction action = {};
  action.sa_handler = writeMessage;
  action.sa_flags = SA_ONSTACK;
  for (int signal : fatalSignals) {
    sigaction(signal, nullptr, &earlier[signal]);
    if (earlier[signal].sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
}

SignalMessage::~SignalMessage() {
  current = nullptr;
  for (int signal : fatalSignals)
    sigaction(signal, &earlier[signal], nullptr);
}

void SignalMessage::set(std::string message) {
  current = nullptr;
  text = std::move(message);
  current = &text;
}

} // namespace glassine
