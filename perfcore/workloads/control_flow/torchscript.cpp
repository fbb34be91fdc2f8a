// Runs a saved TorchScript module with no Python between the caller and its interpreter.
#include <torch/script.h>

#include <sstream>
#include <string>

namespace {

std::unique_ptr<torch::jit::script::Module> module;
std::string last_error;

// An exception must not cross into ctypes. Returns its text, or null.
template <typename Action>
const char* guarded(Action action) {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    last_error = error.what();
    return last_error.c_str();
  }
}

}  // namespace

extern "C" const char* load_module(const char* bytes, size_t size) {
  return guarded([&] {
    std::istringstream stream(std::string(bytes, size));
    module.reset(new torch::jit::script::Module(torch::jit::load(stream)));
  });
}

extern "C" const char* run_module(int32_t n, bool on_gpu, int32_t* counters) {
  return guarded([&] {
    auto options = torch::dtype(torch::kInt32).device(on_gpu ? torch::kCUDA : torch::kCPU);
    auto result = module->forward({torch::full({}, n, options)}).toTensor().cpu();
    std::copy_n(result.data_ptr<int32_t>(), 3, counters);
  });
}
