//! Scaled dot-product attention.

use crate::backend::Reduction;
use crate::graph::Tensor;
use crate::layout::{DType, Result, Shape, bail, broadcast_shapes, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// `softmax(query @ keyᵀ * scale + attnMask) @ value`, where `scale` is `1 / √features` unless given.
    ///
    /// A `bool` mask is true where a query may attend. A query that may attend to nothing gives zeros.
    pub fn scaled_dot_product_attention_with(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        #[option] attn_mask: Option<&Tensor>,
        #[option(0.0)] dropout_p: f64,
        #[option(false)] is_causal: bool,
        #[option] scale: Option<f64>,
    ) -> Result<Tensor> {
        ensure!(!is_causal || attn_mask.is_none(), Argument, "expected either `attnMask` or `isCausal`");
        Ok(attend(query, key, value, attn_mask, dropout_p, is_causal, scale)?.0)
    }
}

/// What the facade builds `MultiheadAttention` from.
struct Host;

#[ops(internal)]
impl Host {
    /// The result and the weights. The masks add up, and a `bool` one is true where a query may not attend.
    #[name = "MultiheadAttention"]
    fn multihead_attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        masks: &[Tensor],
        dropout_p: f64,
        is_causal: bool,
    ) -> Result<(Tensor, Tensor)> {
        let mut total: Option<Tensor> = None;
        for mask in masks {
            let bias =
                if mask.dtype() == DType::Bool { query.bias(mask, f64::NEG_INFINITY, 0.0)? } else { mask.clone() };
            total = Some(if let Some(total) = total { total.add(bias)? } else { bias });
        }
        attend(query, key, value, total.as_ref(), dropout_p, is_causal, None)
    }
}

/// The result of attention, and its weights.
fn attend(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    mask: Option<&Tensor>,
    dropout_p: f64,
    is_causal: bool,
    scale: Option<f64>,
) -> Result<(Tensor, Tensor)> {
    query.ensure_float()?;
    key.ensure_dtype(query.dtype(), "key")?;
    value.ensure_dtype(query.dtype(), "value")?;
    let ([.., queries, features], [.., keys, key_features], [.., values, _]) =
        (query.shape(), key.shape(), value.shape())
    else {
        bail!(Shape, "expected a query, key and value of shape […, length, features]")
    };
    ensure!(features == key_features, Shape, "the query has {features} features and the key {key_features}");
    ensure!(keys == values, Shape, "there are {keys} keys and {values} values");
    let scores = query.mul(scale.unwrap_or((*features as f64).sqrt().recip()))?.matmul(&key.mt()?)?;

    let mut bias = mask.map(|mask| scores.bias_from(mask)).transpose()?;
    if is_causal {
        let [rows, columns] = Tensor::grid(*queries, *keys, query.device())?;
        let causal = query.bias(&columns.le(rows)?, 0.0, f64::NEG_INFINITY)?;
        bias = Some(if let Some(bias) = bias { bias.add(causal)? } else { causal });
    }
    let mut weights = match bias {
        None => scores.softmax()?,
        Some(bias) if mask.is_none() || *keys == 0 => scores.add(bias)?.softmax()?,
        Some(bias) => {
            // Softmax would give NaN for a row that is masked throughout.
            let peak = bias.detached().reduce(Reduction::Max, Shape::from(&[bias.ndim() - 1]), true)?;
            let blind = peak.eq(f64::NEG_INFINITY)?;
            scores.add(bias.masked_fill(&blind, 0)?)?.softmax()?.masked_fill(&blind, 0)?
        }
    };
    if dropout_p != 0.0 {
        weights = weights.dropout_with(dropout_p, true)?;
    }
    Ok((weights.matmul(value)?, weights))
}

impl Tensor {
    /// What `mask` adds to these scores.
    fn bias_from(&self, mask: &Tensor) -> Result<Tensor> {
        let shape = self.shape();
        let fits = broadcast_shapes(shape, mask.shape()).is_ok_and(|both| &both[..] == shape);
        ensure!(fits, Shape, "expected a mask that broadcasts to {shape:?}, got {:?}", mask.shape());
        ensure!(mask.dtype() != DType::I32, DType, "expected a mask of bool or {}, got int32", self.dtype());
        let bias = match mask.dtype() {
            DType::Bool => self.bias(mask, 0.0, f64::NEG_INFINITY)?,
            _ => mask.conform(self.dtype(), self)?,
        };
        bias.at_least_1d()
    }

    /// One number where `mask` holds and another elsewhere, in this tensor's dtype.
    fn bias(&self, mask: &Tensor, if_true: f64, if_false: f64) -> Result<Tensor> {
        Tensor::select_where(mask, Tensor::constant(if_true, &[], self.dtype(), self.device()), if_false)
    }
}
