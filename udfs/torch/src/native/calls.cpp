// What tch has no bindings for. Each function returns null, or an error that the caller frees.
//
// Streams and allocators are reached through libtorch's interfaces for any device, so this needs
// none of CUDA's headers or libraries.

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <cstdlib>
#include <cstring>
#include <exception>

namespace {

template <typename Call> char *guard(Call call) noexcept {
    char *message = nullptr;
    try {
        call();
        return nullptr;
    } catch (const std::exception &error) {
        message = strdup(error.what());
    } catch (...) {
        message = strdup("an unknown exception");
    }
    // Null would pass for success.
    if (!message) {
        std::abort();
    }
    return message;
}

at::Tensor *dispatch(const char *name, torch::jit::Stack arguments) {
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(&arguments);
    return new at::Tensor(arguments.back().toTensor());
}

c10::Device device(bool cuda) { return cuda ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU); }

} // namespace

extern "C" {

char *dj_sql_pack_weight(at::Tensor **result, const at::Tensor *weight, int64_t rows) {
    return guard([&] { *result = dispatch("mkldnn::_reorder_linear_weight", {*weight, rows}); });
}

char *dj_sql_packed_linear(at::Tensor **result, const at::Tensor *input, const at::Tensor *weight,
                           const at::Tensor *bias, bool gelu) {
    return guard([&] {
        c10::List<std::optional<at::Scalar>> no_scalars;
        auto addend = bias ? c10::IValue(*bias) : c10::IValue();
        // The last argument is GELU's approximation.
        *result = dispatch("mkldnn::_linear_pointwise",
                           {*input, *weight, addend, gelu ? "gelu" : "none", no_scalars, "none"});
    });
}

char *dj_sql_choose_kernels() {
    return guard([] {
        at::globalContext().setAllowTF32CuBLAS(false);
        at::globalContext().setAllowTF32CuDNN(false);
        at::globalContext().setSDPUseCuDNN(false);
    });
}

char *dj_sql_take_stream(bool cuda) {
    return guard([&] {
        c10::impl::VirtualGuardImpl streams(device(cuda).type());
        streams.exchangeStream(streams.getNewStream(device(cuda)));
    });
}

char *dj_sql_wait_for_stream(bool cuda) {
    return guard([&] {
        c10::impl::VirtualGuardImpl streams(device(cuda).type());
        streams.synchronizeStream(streams.getStream(device(cuda)));
    });
}

char *dj_sql_pin(at::Tensor **result, const at::Tensor *tensor) {
    return guard([&] { *result = new at::Tensor(tensor->pin_memory()); });
}

char *dj_sql_empty_caches() {
    return guard([] {
        at::accelerator::emptyCache();
        if (auto *pinned = at::getHostAllocator(c10::kCUDA)) {
            pinned->empty_cache();
        }
    });
}

char *dj_sql_load_script(torch::jit::Module **result, const char *path, bool cuda,
                         const at::Tensor *like) {
    return guard([&] {
        auto module = torch::jit::load(path, device(cuda));
        module.eval();
        // `Module::to` would convert whole numbers too.
        auto convert = [&](const at::Tensor &tensor) {
            if (tensor.is_floating_point()) {
                tensor.set_data(tensor.to(like->scalar_type()));
            }
        };
        for (const auto &tensor : module.parameters()) {
            convert(tensor);
        }
        for (const auto &tensor : module.buffers()) {
            convert(tensor);
        }
        *result = new torch::jit::Module(std::move(module));
    });
}

// Stores nothing if the module gives no tensor.
char *dj_sql_run_script(at::Tensor **result, const torch::jit::Module *module,
                        const at::Tensor *const *inputs, size_t count) {
    return guard([&] {
        // The optimiser compiles kernels as shapes change, and would make constants on one
        // thread's stream that another thread's then reads without waiting.
        torch::jit::GraphOptimizerEnabledGuard optimise(false);
        torch::jit::Stack arguments;
        for (size_t index = 0; index < count; ++index) {
            arguments.emplace_back(*inputs[index]);
        }
        auto output = module->get_method("forward")(std::move(arguments));
        if (output.isTuple() && output.toTupleRef().size() > 0) {
            output = c10::IValue(output.toTupleRef().elements()[0]);
        }
        if (output.isTensor()) {
            *result = new at::Tensor(output.toTensor());
        }
    });
}

void dj_sql_free_script(torch::jit::Module *module) { delete module; }
}
