<?xml version="1.0" encoding="UTF-8"?>
<EventSubscriptionData xmlns="http://www.bea.com/infra/events/subscription">
  <eventSubscription>
    <!-- "tocsin listen" answers at this address. -->
    <endPoint name="readings">
      <url>http://127.0.0.1:9100/readings</url>
    </endPoint>
    <eventType>sensor.reading</eventType>
  </eventSubscription>
</EventSubscriptionData>
