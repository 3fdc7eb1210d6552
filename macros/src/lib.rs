//! `#[ops]`, the one declaration from which an op's Rust method, JavaScript function, types and reference come.

mod expand;
mod parse;

use proc_macro::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Ident, ImplItem, ItemImpl, Token, parse_macro_input};

use parse::{Block, Op};

/// Declares each function of an `impl` block as an op, and lists them in a constant named `OPS`.
///
/// - JavaScript gets the name in camelCase, unless `#[name = "…"]` gives another: as a function, and also as a method
///   if the function takes `&self`. `#[returns = "…"]` overrides the TypeScript type of the result.
/// - `#[option(default)]`, or `#[option]` on an `Option`, puts a parameter in JavaScript's trailing object. A function
///   named `sum_with` is `sum` in JavaScript, and Rust also gets a `sum` that uses the defaults.
/// - `#[optional]` is an option that may also be given in its place. Those come before the other options.
/// - `#[rest]` collects the remaining arguments. `#[spread]` takes a list either whole or spread out.
/// - A parameter of type `impl Operand` accepts numbers, and is a `&Tensor` in the body.
/// - An error leaves with the op's name and its operands' shapes, and observers hear of the call.
///
/// `#[ops(methods)]` makes methods only, listed in `METHODS`. `#[ops(internal)]` exposes functions to the TypeScript
/// facade only, listed in `INTERNAL`. Observers hear nothing of those, nor of a block marked `unobserved`.
#[proc_macro_attribute]
pub fn ops(flags: TokenStream, item: TokenStream) -> TokenStream {
    let flags = parse_macro_input!(flags with Punctuated::<Ident, Token![,]>::parse_terminated);
    let item = parse_macro_input!(item as ItemImpl);
    declare(flags, item).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn declare(flags: Punctuated<Ident, Token![,]>, item: ItemImpl) -> syn::Result<proc_macro2::TokenStream> {
    let block = Block::parse(flags, *item.self_ty)?;
    let ops = item.items.into_iter().map(|item| match item {
        ImplItem::Fn(function) => Op::parse(function),
        other => Err(syn::Error::new_spanned(other, "an `#[ops]` block holds functions only")),
    });
    let ops = ops.collect::<syn::Result<Vec<_>>>()?;
    let functions = ops.iter().map(|op| expand::functions(&block, op));
    let declarations = ops.iter().map(|op| expand::declaration(&block, op));
    let (owner, list) = (&block.owner, &block.list);
    Ok(quote! {
        impl #owner { #(#functions)* }
        pub(crate) const #list: &[crate::ops::Declaration] = &[#(#declarations),*];
    })
}
