//! Lets jsonwebtoken verify with ring, which TLS needs anyway. Its own backends would add a second library.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self as scheme, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |algorithm, key| {
        Ok(Box::new(PublicKey {
            algorithm: *algorithm,
            key: key.clone(),
        }))
    },
    key_utils: KeyUtils::new_unimplemented(),
};

pub fn install() {
    let _ = RING.install_default();
}

struct PublicKey {
    algorithm: Algorithm,
    key: DecodingKey,
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl Verifier<Vec<u8>> for PublicKey {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        let verified = match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let padding = match self.algorithm {
                    Algorithm::RS256 => &scheme::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &scheme::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &scheme::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &scheme::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &scheme::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &scheme::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::new()),
                };
                // Some issuers publish the modulus with a leading zero.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e }.verify(padding, message, signature)
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let curve: &dyn scheme::VerificationAlgorithm = match self.algorithm {
                    Algorithm::ES256 => &scheme::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &scheme::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &scheme::ED25519,
                    _ => return Err(Error::new()),
                };
                UnparsedPublicKey::new(curve, point).verify(message, signature)
            }
        };
        verified.map_err(|_| Error::new())
    }
}
