// Two libtorch operators that tch has no bindings for. See onednn.rs.

#include <ATen/core/dispatch/Dispatcher.h>

#include <cstring>
#include <exception>

namespace {

// Stores a new tensor in `result`, or returns a message that the caller frees.
template <typename Call> char *guard(at::Tensor **result, Call call) noexcept {
    try {
        *result = new at::Tensor(call());
        return nullptr;
    } catch (const std::exception &error) {
        return strdup(error.what());
    }
}

at::Tensor dispatch(const char *name, torch::jit::Stack arguments) {
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(&arguments);
    return arguments.back().toTensor();
}

} // namespace

extern "C" char *dj_sql_pack_weight(at::Tensor **result, const at::Tensor *weight, int64_t rows) {
    return guard(result, [&] {
        return dispatch("mkldnn::_reorder_linear_weight", {*weight, rows});
    });
}

extern "C" char *dj_sql_packed_linear(at::Tensor **result, const at::Tensor *input,
                                      const at::Tensor *weight, const at::Tensor *bias, bool gelu) {
    return guard(result, [&] {
        c10::List<std::optional<at::Scalar>> no_scalars;
        // The last argument is GELU's approximation.
        return dispatch("mkldnn::_linear_pointwise",
                        {*input, *weight, *bias, gelu ? "gelu" : "none", no_scalars, "none"});
    });
}
