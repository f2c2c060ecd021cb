//! Attention, in the forms that libtorch has fused kernels for.
//!
//! On CUDA, flash attention takes half precision without a mask. The memory-efficient kernel takes
//! the rest, if a mask is in the type of the queries and there are as many key heads as query
//! heads. So shared heads are repeated here: `enable_gqa` would send float32 to the unfused code,
//! whose memory grows with the square of the length.

use tch::Tensor;

use crate::error::Result;

/// Which keys a query sees.
#[derive(Clone, Copy)]
pub enum Sight<'a> {
    /// All but those that the mask hides.
    All(Option<&'a Tensor>),
    /// Its own and earlier ones. Padding comes after the tokens, so it needs no mask.
    Causal,
}

/// From queries, keys and values as `[sequence, row, head, column]`, to a row for each query.
pub fn attend([query, key, value]: [Tensor; 3], sight: Sight) -> Result<Tensor> {
    let (sequences, rows, heads, _) = query.size4()?;
    let repeats = heads / key.size4()?.2;
    let by_head = |shared: Tensor| match repeats {
        1 => shared.f_transpose(1, 2),
        _ => shared.f_repeat_interleave_self_int(repeats, 2, None)?.f_transpose(1, 2),
    };
    let (query, key, value) = (query.f_transpose(1, 2)?, by_head(key)?, by_head(value)?);
    let (mask, is_causal) = match sight {
        Sight::All(mask) => (mask, false),
        Sight::Causal => (None, true),
    };
    let mixed = Tensor::f_scaled_dot_product_attention(
        &query, &key, &value, mask, 0.0, is_causal, None, false,
    )?;
    dj_sql_wire::pulse();
    Ok(mixed.f_transpose(1, 2)?.f_reshape([sequences * rows, -1])?)
}
