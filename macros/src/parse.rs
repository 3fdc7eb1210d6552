//! Reads a block of ops into plain descriptions.

use heck::ToLowerCamelCase;
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, Ident, ImplItemFn, Lit, Meta, Pat, Result, Type, parse_quote};

/// What the ops of one `impl` block have in common.
pub struct Block {
    pub owner: Type,
    /// The name of the constant that lists them.
    pub list: Ident,
    /// A variant of the engine's `Exposure`.
    pub exposure: Ident,
    pub observed: bool,
}

impl Block {
    pub fn parse(flags: impl IntoIterator<Item = Ident>, owner: Type) -> Result<Self> {
        let (mut list, mut exposure, mut observed) = ("OPS", "Function", true);
        for flag in flags {
            match flag.to_string().as_str() {
                "methods" => (list, exposure) = ("METHODS", "Method"),
                "internal" => (list, exposure, observed) = ("INTERNAL", "Internal", false),
                "unobserved" => observed = false,
                _ => return Err(Error::new(flag.span(), "expected `methods`, `internal` or `unobserved`")),
            }
        }
        Ok(Self { owner, list: format_ident!("{list}"), exposure: format_ident!("{exposure}"), observed })
    }
}

/// One declared function.
pub struct Op {
    /// The function, without the attributes that this macro owns.
    pub function: ImplItemFn,
    pub js_name: String,
    /// The name of the Rust function that fills in the defaults, if there is one.
    pub plain_name: Option<Ident>,
    pub doc: String,
    pub returns: Option<String>,
    /// The parameters, with `self` first if it is there.
    pub params: Vec<Param>,
}

pub struct Param {
    pub ident: Ident,
    pub js_name: String,
    /// The type as the body sees it.
    pub ty: Type,
    /// The type as a Rust caller sees it.
    pub declared: Type,
    /// A variant of the engine's `Passing`.
    pub passing: Ident,
    pub default: Option<Expr>,
}

impl Param {
    pub fn is_receiver(&self) -> bool {
        self.ident == "self"
    }

    pub fn is_operand(&self) -> bool {
        matches!(self.declared, Type::ImplTrait(_))
    }

    pub fn holds_tensors(&self) -> bool {
        self.ty.to_token_stream().to_string().contains("Tensor")
    }

    fn parse(argument: &mut FnArg) -> Result<Self> {
        let tensor: Type = parse_quote!(&crate::graph::Tensor);
        let mut param = Self {
            ident: Ident::new("self", proc_macro2::Span::call_site()),
            js_name: "input".into(),
            ty: tensor.clone(),
            declared: tensor,
            passing: format_ident!("Positional"),
            default: None,
        };
        let FnArg::Typed(typed) = argument else { return Ok(param) };
        let Pat::Ident(pattern) = &*typed.pat else { return Err(Error::new_spanned(typed, "expected a name")) };
        param.ident = pattern.ident.clone();
        param.js_name =
            string_of(&mut typed.attrs, "name").unwrap_or_else(|| camel_case(&param.ident.unraw().to_string()));
        param.declared = (*typed.ty).clone();
        if !param.is_operand() {
            param.ty = param.declared.clone();
        }
        for (name, passing) in [("option", "Option"), ("optional", "Optional"), ("rest", "Rest"), ("spread", "Spread")]
        {
            let Some(attribute) = take(&mut typed.attrs, name) else { continue };
            param.passing = format_ident!("{passing}");
            param.default = match attribute.meta {
                Meta::List(_) => Some(attribute.parse_args()?),
                _ => name.starts_with("option").then(|| parse_quote!(None)),
            };
        }
        Ok(param)
    }
}

impl Op {
    pub fn parse(mut function: ImplItemFn) -> Result<Self> {
        let params = function.sig.inputs.iter_mut().map(Param::parse).collect::<Result<Vec<_>>>()?;
        let name = function.sig.ident.unraw().to_string();
        let in_place = if name.ends_with('_') { "_" } else { "" };
        let plain = name.trim_end_matches('_').strip_suffix("_with").map(|stem| format!("{stem}{in_place}"));
        let lines = function.attrs.iter().filter(|a| a.path().is_ident("doc")).filter_map(text_of);
        let doc = lines.map(|line| line.trim().to_owned()).collect::<Vec<_>>().join("\n");
        Ok(Self {
            js_name: string_of(&mut function.attrs, "name")
                .unwrap_or_else(|| camel_case(plain.as_ref().unwrap_or(&name))),
            plain_name: plain.map(|plain| Ident::new(&plain, function.sig.ident.span())),
            returns: string_of(&mut function.attrs, "returns"),
            doc,
            params,
            function,
        })
    }
}

/// Keeps the trailing underscore that marks an op as in place.
fn camel_case(name: &str) -> String {
    name.to_lower_camel_case() + if name.ends_with('_') { "_" } else { "" }
}

fn take(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(position))
}

fn string_of(attributes: &mut Vec<Attribute>, name: &str) -> Option<String> {
    text_of(&take(attributes, name)?)
}

fn text_of(attribute: &Attribute) -> Option<String> {
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
