# Lets Kairo create the user namespace that its sandbox needs, and restricts nothing. To install it:
#   kairo apparmor | sudo tee /etc/apparmor.d/kairo && sudo apparmor_parser -r /etc/apparmor.d/kairo
abi <abi/4.0>,
include <tunables/global>

profile kairo "PROGRAM" flags=(unconfined) {
  userns,
}
