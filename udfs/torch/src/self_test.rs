//! Checks, without any model, that the libraries load and their kernels compute.

use tch::{Kind, Tensor};

use crate::attention::{Sight, attend};
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::layers::{Activation, Linear};

/// Compares the device's fast kernels with plain arithmetic on the CPU.
pub fn run(backend: Backend) -> Result<()> {
    let input = Tensor::f_randn([32, 64], tch::kind::FLOAT_CPU)?;
    let weight = Tensor::f_randn([16, 64], tch::kind::FLOAT_CPU)?.f_div_scalar(8)?;
    let bias = Tensor::f_randn([16], tch::kind::FLOAT_CPU)?;

    let states = input.f_matmul(&weight.f_transpose(0, 1)?)?.f_add(&bias)?.f_gelu("none")?;
    let scores = states.f_matmul(&states.f_transpose(0, 1)?)?.f_div_scalar(4)?;
    let expected = scores.f_softmax(-1, Kind::Float)?.f_matmul(&states)?;

    backend.prepare_thread()?;
    let linear = Linear::new(weight, Some(bias), backend)?;
    let states = linear.apply_then(&backend.upload(input)?, Activation::Gelu)?;
    let states = states.f_view([1, 32, 1, 16])?;
    let found = attend([&states, &states, &states].map(Tensor::shallow_clone), Sight::All(None))?;
    if !Tensor::f_from_slice(&backend.download(&found)?)?
        .f_view([32, 16])?
        .f_allclose(&expected, 1e-3, 1e-3, false)?
    {
        return Err(Error::Torch("the device computes wrong results".to_owned()));
    }
    backend.return_memory()
}
