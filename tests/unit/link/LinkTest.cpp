#include "codegen/link/Link.h"

#include "codegen/link/Header.h"
#include "glassine/glassine.h"
#include "runtime/memory/Weights.h"
#include "support/Error.h"
#include "support/Files.h"

#include "llvm-c/Core.h"
#include "llvm-c/IRReader.h"
#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>
#include <filesystem>
#include <gmock/gmock.h>

namespace glassine {
namespace {

using namespace runtime;
using testing::HasSubstr;

#ifdef __x86_64__
constexpr Architecture host = Architecture::X86;
constexpr const char *loader = "ld-linux-x86-64.so.2\n";
#else
constexpr Architecture host = Architecture::AArch64;
/// Thread-local storage needs no function of the loader here.
constexpr const char *loader = "";
#endif

std::string compileToObject(const std::string &ir) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  std::string triple = llvm::sys::getProcessTriple();
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = nullptr;
  LLVMTargetRef target = nullptr;
  LLVMMemoryBufferRef object = nullptr;
  char *error = nullptr;
  LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(ir.data(), ir.size(), "");
  if (LLVMParseIRInContext(context, text, &module, &error) ||
      LLVMGetTargetFromTriple(triple.c_str(), &target, &error))
    throw std::runtime_error(error);
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
      target, triple.c_str(), "", "", LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelDefault);
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &object))
    throw std::runtime_error(error);
  std::string bytes(LLVMGetBufferStart(object), LLVMGetBufferSize(object));
  LLVMDisposeMemoryBuffer(object);
  LLVMDisposeTargetMachine(machine);
  LLVMContextDispose(context);
  return bytes;
}

/// y = float16(exp(weight)), which needs libm and, on baseline x86-64, compiler-rt.
constexpr const char *kernel = R"(
define hidden void @exp_kernel(ptr %buffers, ptr, i64, i64, ptr, ptr %fault) {
  %weights = load ptr, ptr %buffers
  %second = getelementptr ptr, ptr %buffers, i64 1
  %y = load ptr, ptr %second
  %weight = load double, ptr %weights
  %single = fptrunc double %weight to float
  %exp = call float @llvm.exp.f32(float %single)
  %narrow = fptrunc float %exp to half
  %wide = fpext half %narrow to float
  store float %wide, ptr %y
  call void @glassine_record_fault(ptr %fault, i64 9223372036854775807, i64 0, i64 0)
  ret void
}
declare hidden void @glassine_record_fault(ptr, i64, i64, i64))";

class Link : public testing::Test {
protected:
  Link() { std::filesystem::create_directories(folder); }
  ~Link() override { std::filesystem::remove_all(folder); }

  /// Writes libNAME.so, its header and its weights, and returns the library's path.
  std::string build(const std::string &name, double weight) {
    Program program = {
        .dims = {{.constant = 0}, {.constant = 1}, {.constant = 4}, {.constant = 8}},
        .outputs = {{"y */ /* \n\xff ?\?/", GLASSINE_FLOAT32, {}, {}, 1}},
        .buffers = {{"w", Buffer::Storage::Weights, 3}, {"y", Buffer::Storage::Output, 2}},
        .steps = {Allocate{1}, Launch{.buffers = {0, 1}, .tasks = 1, .scratchBytes = 0}},
        .weightsId = name};
    std::string bytes = encode(program), escaped;
    llvm::raw_string_ostream stream(escaped);
    llvm::printEscapedString(bytes, stream);
    std::string image = format(R"(
      declare hidden void @exp_kernel()
      @kernels = private constant ptr @exp_kernel
      @program = private constant [{0} x i8] c"{1}"
      @glassine_image = hidden constant {{ptr, i64, ptr} {{ptr @program, i64 {0}, ptr @kernels})",
                               bytes.size(), escaped);

    std::string path = folder + "/lib" + name + ".so";
    linkLibrary({compileToObject(kernel), compileToObject(image)}, host, modelNameFor(path), path);
    writeFile(folder + "/lib" + name + ".h",
              modelHeader(modelNameFor(path), llvm::sys::getProcessTriple(), program));
    writeFile(weightsPathFor(path),
              weightsHeader(name, 8) + std::string(reinterpret_cast<char *>(&weight), 8));
    return path;
  }

  /// What a command prints when run in the folder.
  std::string shell(const std::string &command) {
    EXPECT_EQ(std::system(format("cd '{0}' && ({1}) >log 2>&1", folder, command).c_str()), 0);
    return mapFile(folder + "/log").bytes.str();
  }

  std::string folder = format("{0}glassine é %-{1}", testing::TempDir(), getpid());
};

TEST_F(Link, MakesALibraryThatLoadsRunsAndUnloads) {
  std::string path = build("glassine", 1), link = folder + "/other.so";
  std::filesystem::create_symlink(path, link);
  void *library = dlopen(link.c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  auto getApi = reinterpret_cast<decltype(&glassine_get_api)>(dlsym(library, "glassine_get_api"));
  const glassine_api &api = *getApi(GLASSINE_API_VERSION);

  glassine_model *model = nullptr;
  glassine_context *context = nullptr;
  glassine_output output = {};
  glassine_error error = {};
  EXPECT_EQ(api.open_model("absent", &model, &error), GLASSINE_BAD_WEIGHTS);
  ASSERT_EQ(api.open_model(nullptr, &model, &error), GLASSINE_OK) << error.message;
  ASSERT_EQ(api.create_context(model, 0, &context, &error), GLASSINE_OK);
  ASSERT_EQ(api.run(context, nullptr, 0, &output, 1, nullptr, &error), GLASSINE_OK);
  EXPECT_EQ(*static_cast<const float *>(output.tensor.data), 2.71875F);
  api.destroy_context(context);
  api.close_model(model);
  dlclose(library);
  EXPECT_EQ(dlopen(link.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST_F(Link, NeedsOnlyTheCLibraryAndExportsOnlyTheApi) {
  build("a", 0);
  EXPECT_EQ(shell("llvm-objdump -p liba.so | awk '/NEEDED/ {print $2}'"),
            format("libc.so.6\nlibm.so.6\nlibpthread.so.0\nlibdl.so.2\n{0}", loader));
  EXPECT_EQ(shell("llvm-nm -Dj --defined-only liba.so"), "a_get_api\nglassine_get_api\n");
  EXPECT_THAT(shell("llvm-nm liba.so"), HasSubstr(" exp_kernel\n"));
  // The newer of its two versions.
  EXPECT_THAT(shell("llvm-nm -D liba.so"), HasSubstr(" expf@GLIBC_2.27\n"));
}

TEST_F(Link, PutsSeveralModelsInOneProgram) {
  build("a", 0);
  build("2-b", 1);
  writeFile(folder + "/main.c", R"(
    #include "liba.h"
    #include "lib2-b.h"
    #include <stdio.h>
    #include <unistd.h>
    static void show(const glassine_api *api) {
      glassine_model *model;
      glassine_context *context;
      glassine_output y = {0, 0, {0, 0, 0, 0, 0}};
      if (!api->open_model(0, &model, 0) && !api->create_context(model, 1, &context, 0) &&
          !api->run(context, 0, 0, &y, 1, 0, 0))
        printf("%g ", *(const float *)y.tensor.data);
    }
    int main(void) {
      if (chdir("/") == 0) {
        show(a_get_api(GLASSINE_API_VERSION));
        show(model_2_b_get_api(GLASSINE_API_VERSION));
      }
    })");
  for (const char *language : {"-xc -std=c99", "-xc++"})
    EXPECT_EQ(shell(format("clang {0} -Wall -Wextra -pedantic -Werror main.c -L. -la -l2-b && "
                           "LD_LIBRARY_PATH=. ./a.out",
                           language)),
              "1 2.71875 ");
}

TEST_F(Link, KeepsTheOlderLibraryWhenASymbolIsUndefined) {
  std::string path = folder + "/libm.so";
  writeFile(path, "older");
  EXPECT_THAT([&] { linkLibrary({compileToObject(kernel)}, host, "m", path); },
              testing::ThrowsMessage<InternalError>(HasSubstr("glassine_image")));
  EXPECT_EQ(mapFile(path).bytes, "older");
}

TEST(Header, NamesModelsWithIdentifiers) {
  EXPECT_EQ(modelNameFor("out/libresnet-50.so"), "resnet_50");
  EXPECT_EQ(modelNameFor("libm.so.1"), "m");
  EXPECT_EQ(modelNameFor("_a é; b_.so"), "a_b");
  EXPECT_EQ(modelNameFor("lib.so"), "model");
  EXPECT_EQ(modelNameFor("7.so"), "model_7");
}

} // namespace
} // namespace glassine
