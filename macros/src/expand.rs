//! Writes the code for one op.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, ReturnType, Type};

use crate::parse::{Block, Op, Param};

/// The function that holds the body. It has no generics, so that it is compiled once.
fn body_name(op: &Op) -> Ident {
    format_ident!("op_{}", op.function.sig.ident.unraw())
}

fn signature<'a>(params: impl Iterator<Item = &'a Param>, type_of: fn(&Param) -> &Type) -> TokenStream {
    let params = params.map(|param| {
        let (ident, ty) = (&param.ident, type_of(param));
        if param.is_receiver() { quote!(&self) } else { quote!(#ident: #ty) }
    });
    quote!(#(#params),*)
}

/// The op as Rust calls it: with its options, and with their defaults.
pub fn functions(block: &Block, op: &Op) -> TokenStream {
    let Op { function, js_name, params, .. } = op;
    let (attributes, visibility, body) = (&function.attrs, &function.vis, &function.block);
    let (name, output, body_name) = (&function.sig.ident, &function.sig.output, body_name(op));
    let lints = attributes.iter().filter(|attribute| !attribute.path().is_ident("doc"));
    let argument = |param: &Param| {
        let ident = &param.ident;
        if param.is_operand() { quote!(&#ident.to_tensor()) } else { quote!(#ident) }
    };

    let plain = op.plain_name.iter().map(|plain_name| {
        let signature = signature(params.iter().filter(|param| param.default.is_none()), |param| &param.declared);
        let arguments =
            params.iter().map(|param| param.default.as_ref().map_or_else(|| argument(param), |d| quote!(#d)));
        let doc = format!("[`Self::{name}`] with its default options.");
        quote! {
            #[doc = #doc]
            #[inline]
            #[allow(dead_code, clippy::should_implement_trait)]
            #visibility fn #plain_name(#signature) #output { Self::#body_name(#(#arguments),*) }
        }
    });
    let declared = signature(params.iter(), |param| &param.declared);
    let seen = signature(params.iter(), |param| &param.ty);
    let arguments = params.iter().map(argument);
    let operands = params.iter().filter(|param| param.holds_tensors()).map(|param| &param.ident);
    let observed = block.observed;
    quote! {
        #(#plain)*

        #(#attributes)*
        #[inline]
        #[allow(dead_code, clippy::too_many_arguments, clippy::should_implement_trait)]
        #visibility fn #name(#declared) #output { Self::#body_name(#(#arguments),*) }

        #(#lints)*
        #[inline(never)]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::wrong_self_convention)]
        fn #body_name(#seen) #output {
            let op_operands: &[&dyn crate::ops::Tensors] = &[#(&#operands),*];
            crate::ops::Call::enter(#js_name, op_operands, #observed).run(|| #body)
        }
    }
}

/// The op as JavaScript calls it, and its entry in the reference.
pub fn declaration(block: &Block, op: &Op) -> TokenStream {
    let Op { js_name, doc, params, .. } = op;
    let (owner, exposure, body_name) = (&block.owner, &block.exposure, body_name(op));
    let held: Vec<_> = (0..params.len()).map(|i| format_ident!("held{i}")).collect();
    let takes = params.iter().enumerate().map(|(i, Param { ty, default, .. })| match default {
        Some(_) => quote!(arguments.take::<Option<#ty>>(#i)?),
        None => quote!(arguments.take::<#ty>(#i)?),
    });
    let lends = params.iter().zip(&held).map(|(Param { ty, default, .. }, held)| match default {
        Some(default) => quote!(match &#held { Some(held) => <#ty as Param>::lend(held), None => #default }),
        None => quote!(<#ty as Param>::lend(&#held)),
    });
    let names = params.iter().map(|Param { js_name, passing, .. }| quote!((#js_name, Passing::#passing)));
    let described = params.iter().map(|Param { ty, default, .. }| {
        let default = default.to_token_stream().to_string();
        quote!((<#ty as Param>::typescript(), #default))
    });
    let returns = match (&op.returns, &op.function.sig.output) {
        (Some(returns), _) => quote!(#returns.into()),
        (None, ReturnType::Type(_, ty)) => quote!(crate::ops::declare::typescript_of(None::<#ty>)),
        (None, ReturnType::Default) => quote!(compile_error!("an op returns a `Result`")),
    };
    let is_method = params.first().is_some_and(Param::is_receiver);
    quote! {{
        #[allow(unused_imports)]
        use crate::ops::declare::{Exposure, Outcome, Param, Passing};
        crate::ops::Declaration {
            name: #js_name,
            params: &[#(#names),*],
            #[allow(unused_variables)]
            call: |arguments| {
                #(let #held = #takes;)*
                #owner::#body_name(#(#lends),*).map(Outcome::into_value)
            },
            #[cfg(not(target_arch = "wasm32"))]
            reference: || crate::ops::declare::Reference {
                module: module_path!(),
                doc: #doc,
                exposure: Exposure::#exposure,
                is_method: #is_method,
                params: vec![#(#described),*],
                returns: #returns,
            },
        }
    }}
}
