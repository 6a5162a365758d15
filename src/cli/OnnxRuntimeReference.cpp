// The other end is python/glassine/_onnxruntime_command.py.

#include "cli/OnnxRuntimeReference.h"

#include "cli/Python.h"
#include "support/Error.h"
#include "support/Progress.h"
#include "support/TemporaryFolder.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <csignal>
#include <cstring>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace glassine {
namespace {

constexpr StringRef command = "onnxruntime";

/// The tensors pass through one file. A byte on the child's stdin asks for a run, and it answers
/// there with an error's message, if it has one, and a zero byte.
class Server {
public:
  Server(const Session &session, StringRef level) : types(portTypesOf(session.signature())) {
    std::vector<std::string> words = pythonCommandLine(
        command, {session.source().origin().first.str(), level.str(), exchangeFile()});
    auto arguments = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
    arguments.push_back(nullptr);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      fail<Error>("cannot start a process: {0}", std::strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    // Our stdout is for the result alone.
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int failure = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket = ends[0];
    if (failure != 0) {
      close(socket);
      failToStartPython(command, failure);
    }
  }
  Server(const Server &) = delete;

  /// All the child's files are in our folder, so it needs no time to tidy up.
  ~Server() {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    close(socket);
  }

  std::vector<NamedTensor> run(ArrayRef<NamedTensor> inputs) const {
    beginActivity("running ONNX Runtime");
    writeNpz(exchangeFile(), inputs);
    send(socket, "", 1, MSG_NOSIGNAL);
    std::string message;
    while (char next = receive())
      message += next;
    if (!message.empty())
      throw RunError(message);
    std::vector<NamedTensor> tensors = readNpz(exchangeFile(), types);
    for (NamedTensor &named : tensors)
      named.tensor = named.tensor.copy();
    return tensors;
  }

private:
  std::string exchangeFile() const { return folder.file("tensors.npz"); }

  char receive() const {
    pollfd ready{socket, POLLIN};
    while (poll(&ready, 1, ProgressListener::interval.count()) <= 0)
      tick();
    char next = 0;
    if (read(socket, &next, 1) != 1)
      throw RunError("the Python process that runs ONNX Runtime ended without an answer");
    return next;
  }

  TemporaryFolder folder;
  WantedTypes types;
  pid_t child = 0;
  int socket = -1;
};

} // namespace

Reference onnxRuntimeReference(const Session &session, StringRef level) {
  auto server = std::make_shared<Server>(session, level);
  return {.title = "ONNX Runtime",
          .engine = [server](ArrayRef<NamedTensor> inputs) { return server->run(inputs); }};
}

} // namespace glassine
